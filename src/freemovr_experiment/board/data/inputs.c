// Stamps digital inputs in the pin-change interrupts, debounces them, and samples analogue ones.
#include <stddef.h>

#include "board.h"

enum { CHANGES = 32 };
#define PCMSK_OF(port) (&PCMSK0)[port]
#define ALL_PORTS (_BV(PCIE0) | _BV(PCIE1) | _BV(PCIE2))
// 125 kHz, so a conversion takes 104 us.
#define CONVERTER (_BV(ADEN) | _BV(ADIE) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0))
#define UNTIL_HELD 32  // ticks from a conversion's start until it holds the voltage

typedef struct {
  uint8_t port, levels;
  uint32_t time;
} Change;

static Pin* inputs[END_PIN - FIRST_PIN];
static uint8_t input_count;
static volatile uint8_t watched[PORTS], debounced[PORTS], seen[PORTS];
static volatile Change changes[CHANGES];
static volatile uint8_t changes_in, changes_out;
static Pin* converting;
static uint32_t sample_time;

// With interrupts off. An input that bounces or oscillates must not take all the time, so its
// interrupt is left off until the main loop has caught up.
INLINE void look_at(uint8_t port) {
  uint8_t levels = PIN_OF(port) & watched[port], changed = levels ^ seen[port], in = changes_in;
  if (!changed) return;
  stirred = true;
  if ((uint8_t)(in - changes_out) == CHANGES) {
    PCICR = 0;
    return;
  }
  volatile Change* change = &changes[in % CHANGES];
  change->time = ticks_unguarded();
  change->port = port;
  change->levels = seen[port] = levels;
  changes_in = in + 1;
  PCMSK_OF(port) &= ~(changed & debounced[port]);
}

ISR(PCINT0_vect) { look_at(0); }
ISR(PCINT1_vect) { look_at(1); }
ISR(PCINT2_vect) { look_at(2); }
ISR(ADC_vect) { stirred = true; }

static void watch_again(void) {
  for (uint8_t port = 0; port < PORTS; port++) {
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
      PCMSK_OF(port) = watched[port];
      look_at(port);
    }
  }
}

void inputs_claim(Pin* pin, uint32_t span) {
  inputs[input_count++] = pin;
  pin->in.span = span;
  pin->in.due = ticks();
  pin->in.unsettled = false;
  if (pin->role == ANALOGUE) {
    ADCSRA = CONVERTER;
    return;
  }
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    pin->on = pin->in.level = PIN_OF(pin->port) & pin->mask;
    write_bits(&seen[pin->port], pin->mask, pin->on);
    write_bits(&debounced[pin->port], pin->mask, span);
    watched[pin->port] |= pin->mask;
    PCICR = ALL_PORTS;
  }
  watch_again();
}

void inputs_release(Pin* pin) {
  for (uint8_t i = input_count; i--;) {
    if (inputs[i] == pin) inputs[i] = inputs[--input_count];
  }
  if (converting == pin) converting = NULL;
  watched[pin->port] &= ~pin->mask;
  watch_again();
}

static void settle(Pin* pin, uint32_t now) {
  if (!pin->in.unsettled || !reached(pin->in.due, now)) return;
  pin->in.unsettled = false;
  if (pin->on != pin->in.level) link_record(pin->number, pin->in.level, pin->in.first_contact);
  pin->on = pin->in.level;
}

static void take(uint8_t port, uint8_t levels, uint32_t time) {
  for (uint8_t i = input_count; i--;) {
    Pin* pin = inputs[i];
    if (pin->port != port || pin->role != DIGITAL) continue;
    bool level = levels & pin->mask;
    if (level == pin->in.level) continue;
    settle(pin, time);
    if (!pin->in.unsettled) pin->in.first_contact = time;
    pin->in.level = level;
    pin->in.unsettled = true;
    pin->in.due = time + pin->in.span;
    settle(pin, time);
  }
}

// Only those that were there on entry, so that the main loop goes round whatever the inputs do.
static void take_changes(void) {
  uint8_t in = changes_in;
  if (changes_out == in) return;
  uint32_t time;
  do {
    volatile Change* change = &changes[changes_out % CHANGES];
    take(change->port, change->levels, time = change->time);
  } while (++changes_out != in);
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    if (!PCICR) link_note_loss(time);
    PCICR = ALL_PORTS;
  }
  watch_again();
}

static void sample(Pin* pin) {
  converting = pin;
  ADMUX = _BV(REFS0) | (pin->number - PIN_A0);
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    ADCSRA = CONVERTER | _BV(ADSC);
    sample_time = ticks_unguarded() + UNTIL_HELD;
  }
  pin->in.due += pin->in.span;
  if (reached(pin->in.due, sample_time - 10 * TICKS_PER_MS)) {  // too far behind to catch up
    ATOMIC_BLOCK(ATOMIC_FORCEON) { link_note_loss(pin->in.due); }
    pin->in.due = sample_time;
  }
}

void inputs_serve(uint32_t* soonest) {
  uint32_t now = ticks();  // first, so that every change up to it is known below
  take_changes();
  bool free = !(ADCSRA & _BV(ADSC));
  if (converting && free) {
    link_record(converting->number, ADC, sample_time);
    converting = NULL;
  }
  for (uint8_t i = input_count; i--;) {
    Pin* pin = inputs[i];
    if (pin->role == DIGITAL) {
      if (!pin->in.unsettled) continue;
      settle(pin, now);
      keep_sooner(soonest, pin->in.due);
    } else if (free && reached(pin->in.due, now)) {
      sample(pin);
      free = false;
    } else if (free) {
      keep_sooner(soonest, pin->in.due);
    }
  }
}
