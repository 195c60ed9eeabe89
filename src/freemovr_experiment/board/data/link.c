// The serial line: frames as in SLIP, each ending in a CRC, and the queue of records to send.
#include <stddef.h>
#include <util/crc16.h>

#include "board.h"

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };
// The rings' indices run freely, so their sizes divide 256.
enum { RING = 128, RECORDS = 64, BATCH = 8, NEARLY_SENT = 16 };

typedef struct {
  uint16_t pin_and_value;
  uint32_t time;
} Record;

_Static_assert(NEARLY_SENT + 2 * (BATCH * sizeof(Record) + 5) + 2 <= RING, "a frame must fit");

static volatile uint8_t received[RING], received_in, received_out;
static volatile uint8_t unsent[RING], unsent_in, unsent_out;
static volatile uint32_t frame_end_time;
static Record records[RECORDS];
static volatile uint8_t records_in, records_out;
static Record loss = {LOST_RECORD << 10, 0};
static volatile bool loss_due;
static struct {
  uint16_t number, taken;
  uint32_t time;
} ack;
static struct {
  char name[4];
  uint8_t version, fresh;
} hello = {{'F', 'V', 'I', 'O'}, VERSION, true};
static bool ack_due, hello_due;

void link_start(void) {
  UCSR0A = _BV(U2X0);
  UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
  UBRR0 = CPU_HZ / 8 / BAUD - 1;
  UCSR0B = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);
  unsent[unsent_in++] = END;  // parts the first frame from whatever came before
}

ISR(USART_RX_vect) {
  uint8_t byte = UDR0, in = received_in, held = in - received_out;
  if (byte == END) frame_end_time = ticks_unguarded();
  if (byte == END || held >= RING / 4) stirred = true;
  if (held == RING) return;
  received[in % RING] = byte;
  received_in = in + 1;
}

ISR(USART_UDRE_vect) {
  uint8_t out = unsent_out, held = unsent_in - out;
  if (held) {
    UDR0 = unsent[out % RING];
    unsent_out = out + 1;
  }
  if (held <= 1) UCSR0B &= ~_BV(UDRIE0);
  if (held == NEARLY_SENT + 1) stirred = true;
}

Command* link_receive(uint8_t* size) {
  static union {
    Command command;
    uint8_t bytes[sizeof(Command) + 2];
  } frame;
  static uint8_t length;
  static uint16_t crc = 0xFFFF;
  static bool escaped, overlong;

  while (received_out != received_in) {
    uint8_t byte = received[received_out % RING];
    received_out++;
    if (byte == END) {
      bool whole = length > 2 && !crc && !overlong;
      *size = length - 2;
      length = escaped = overlong = 0;
      crc = 0xFFFF;
      if (whole) return &frame.command;
    } else if (byte == ESCAPE) {
      escaped = true;
    } else if (length == sizeof frame) {
      overlong = true;
    } else {
      if (escaped) byte = byte == ESCAPED_END ? END : ESCAPE;
      escaped = false;
      frame.bytes[length++] = byte;
      crc = _crc_xmodem_update(crc, byte);
    }
  }
  return NULL;
}

// One answer may stand for several commands. Its count shows whether any was missed.
void link_acknowledge(uint16_t number) {
  ack.number = number;
  ack.taken++;
  ATOMIC_BLOCK(ATOMIC_FORCEON) { ack.time = frame_end_time; }
  ack_due = true;
}

void link_greet(bool fresh) {
  hello.fresh = fresh;
  hello_due = true;
}

void link_note_loss(uint32_t time) {
  if (!loss_due) loss.time = time;
  loss_due = stirred = true;
}

void link_record(uint8_t pin, uint16_t value, uint32_t time) {
  value |= (uint16_t)pin << 10;
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    uint8_t in = records_in;
    if ((uint8_t)(in - records_out) == RECORDS) {
      link_note_loss(time);
    } else {
      records[in % RECORDS] = (Record){value, time};
      records_in = in + 1;
      stirred = true;
    }
  }
}

static uint16_t sent_crc;

INLINE void put_raw(uint8_t byte) {
  uint8_t in = unsent_in;
  unsent[in % RING] = byte;
  unsent_in = in + 1;
}

static void put(const void* data, uint8_t size) {
  for (const uint8_t* next = data; size--; next++) {
    uint8_t byte = *next;
    sent_crc = _crc_xmodem_update(sent_crc, byte);
    if (byte == END || byte == ESCAPE) {
      put_raw(ESCAPE);
      byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
    }
    put_raw(byte);
  }
}

static void begin_frame(uint8_t kind) {
  static uint16_t number;
  sent_crc = 0xFFFF;
  put((uint8_t[]){kind, number, number >> 8}, 3);
  number++;
}

static void end_frame(void) {
  put((uint8_t[]){sent_crc >> 8, sent_crc}, 2);
  put_raw(END);
  ATOMIC_BLOCK(ATOMIC_FORCEON) { UCSR0B |= _BV(UDRIE0); }
}

static void put_records(void) {
  uint8_t room = BATCH;
  if (loss_due) {
    Record copy;
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
      copy = loss;
      loss_due = false;
    }
    put(&copy, sizeof copy);
    room--;
  }
  for (; room && records_out != records_in; room--, records_out++) {
    put(&records[records_out % RECORDS], sizeof(Record));
  }
}

// Waiting until the line is nearly free lets records gather, so that a frame carries several.
void link_send(void) {
  static bool records_turn;
  if ((uint8_t)(unsent_in - unsent_out) > NEARLY_SENT) return;
  bool records_due = loss_due || records_out != records_in;
  if (hello_due) {
    begin_frame('H');
    put(&hello, sizeof hello);
    hello_due = false;
  } else if (ack_due && !(records_due && records_turn)) {
    begin_frame('A');
    put(&ack, sizeof ack);
    ack_due = false;
    records_turn = true;
  } else if (records_due) {
    begin_frame('R');
    put_records();
    records_turn = false;
  } else {
    return;
  }
  end_frame();
  stirred = true;  // there may be more
}
