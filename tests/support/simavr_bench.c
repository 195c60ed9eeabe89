// An Arduino Uno or Nano in simavr, with its USB adapter. simavr.py says how it is used.
//
//   simavr_bench paced|stepped OSCILLATOR_ERROR FRAME_S HOLD_S BOOT_ADDRESS FLASH_IMAGE
//
// It knows nothing of our firmware. Times are true seconds since it started.
#define _GNU_SOURCE
#include <asm/termbits.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <simavr/avr_adc.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_timer.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

// Addresses from the ATmega328P's register summary.
enum { PINB = 0x23, TCCR0A = 0x44, TCCR2A = 0xB0, UCSR0A = 0xC0, UBRR0 = 0xC4, SPARE = 0x7000 };
enum { PINS = 20, FLOATING = -1, QUEUE = 1 << 16 };

typedef struct {
  double time;
  int what, value;
} Timed;

typedef struct {
  Timed items[QUEUE];
  unsigned in, out;
} Queue;

// The pins that timers 0 and 2 can take over.
static struct {
  int pin, modes, shift, timer, channel, level;
} compares[] = {{6, TCCR0A, 6, '0', 0, 0},
                {5, TCCR0A, 4, '0', 1, 0},
                {11, TCCR2A, 6, '2', 0, 0},
                {3, TCCR2A, 4, '2', 1, 0}};

static avr_t* avr;
static avr_uart_t* uart;
static Queue to_board, to_computer, stimuli;
static int levels[PINS], applied[PINS];
static bool paced, powered = true, pins_stale = true, was_reset;
static double hz, base_s, started_s, frame_s, hold_s, baud = 9600;
static double out_free_s, heard_s, deaf_s;
static avr_cycle_count_t base_cycle, stop_cycle, deaf_since;
static int master = -1, slave = -1, watcher, users;
static FILE* news;
static char* news_text;
static size_t news_size;

static double monotonic_s(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double time_of(avr_cycle_count_t cycle) { return base_s + (cycle - base_cycle) / hz; }
static double now_s(void) { return time_of(avr->cycle); }
static Timed* first(Queue* queue) { return &queue->items[queue->out % QUEUE]; }
static double next_s(Queue* queue) { return queue->in == queue->out ? 1e9 : first(queue)->time; }
static int port_of(int pin) { return pin < 8 ? 2 : pin < 14 ? 0 : 1; }
static int bit_of(int pin) { return pin < 14 ? pin % 8 : pin - 14; }

static void push(Queue* queue, Timed item) {
  if (queue->in - queue->out == QUEUE) return;
  unsigned at = queue->in++;
  for (; at != queue->out && queue->items[(at - 1) % QUEUE].time > item.time; at--) {
    queue->items[at % QUEUE] = queue->items[(at - 1) % QUEUE];
  }
  queue->items[at % QUEUE] = item;
}

// As the data sheet has it: a compare unit overrides the port, but not the direction.
static void look_at_pins(void) {
  static uint64_t before;
  uint8_t* d = avr->data;
  uint8_t bytes[8] = {d[PINB + 1], d[PINB + 2], d[PINB + 4], d[PINB + 5],
                      d[PINB + 7], d[PINB + 8], d[TCCR0A],   d[TCCR2A]};
  if (!pins_stale && !memcmp(bytes, &before, 8)) return;
  memcpy(&before, bytes, 8);
  pins_stale = false;
  for (int pin = 2; pin < PINS; pin++) {
    int level = bytes[2 * port_of(pin) + 1] >> bit_of(pin) & 1;
    for (int i = 0; i < 4; i++) {
      if (compares[i].pin == pin && d[compares[i].modes] >> compares[i].shift & 3) {
        level = compares[i].level;
      }
    }
    if (!powered || !(bytes[2 * port_of(pin)] >> bit_of(pin) & 1)) level = FLOATING;
    if (level != levels[pin]) {
      fprintf(news, "edge %.9f %llu %d %d\n", now_s(), (unsigned long long)avr->cycle, pin, level);
    }
    levels[pin] = level;
  }
}

static void on_compare(avr_irq_t* irq, uint32_t value, void* level) {
  *(int*)level = value & 1;
  pins_stale = true;
  look_at_pins();  // now, for simavr goes back to sleep before it returns
}

static void apply_levels(void) {
  for (int port = 0; port < 3; port++) {
    avr_ioport_external_t external = {.name = 'B' + port};
    for (int pin = 2; pin < PINS; pin++) {
      if (port_of(pin) != port || applied[pin] == FLOATING) continue;
      external.mask |= 1 << bit_of(pin);
      external.value |= applied[pin] << bit_of(pin);
      avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B' + port), bit_of(pin)),
                    applied[pin]);
    }
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('B' + port), &external);
  }
}

static void on_reset(avr_t* avr) { was_reset = true; }

// simavr clears the input registers, but passes on only levels that it takes for new.
static void after_reset(void) {
  for (int pin = 2; pin < PINS; pin++) {
    avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B' + port_of(pin)), bit_of(pin))->flags |=
        IRQ_FLAG_INIT;
  }
  // Or it would wake for every cycle while pin 2 or 3 is low, for interrupts that nobody uses.
  for (int i = 0; i < 2; i++) avr_extint_set_strict_lvl_trig(avr, i, 0);
  apply_levels();
  was_reset = false;
  deaf_since = 0;
}

static void reset(avr_regbit_t cause) {
  avr_reset(avr);
  avr_regbit_set(avr, cause);
  pins_stale = true;
  look_at_pins();
}

static int cycles_per_bit(void) {
  int divisor = (avr->data[UBRR0 + 1] << 8 | avr->data[UBRR0]) + 1;
  return divisor * (avr->data[UCSR0A] & 2 ? 8 : 16);
}

// A receiver samples in the middle of what it takes for each bit. The ninth is the stop bit.
static int as_heard(int byte, double sent_baud, double heard_baud) {
  int line = ~0U << 9 | byte << 1, heard = 0;
  for (int bit = 0; bit < 9; bit++) {
    heard |= (line >> (int)fmin((bit + 1.5) * sent_baud / heard_baud, 9) & 1) << bit;
  }
  return heard;
}

// The adapter passes on what it holds each time that its timer runs out.
static void on_byte(avr_irq_t* irq, uint32_t byte, void* unused) {
  uart->cycles_per_byte = 10 * cycles_per_bit();  // simavr counts a parity bit
  double time = time_of(avr->cycle + uart->cycles_per_byte);
  if (hold_s) time = ceil(time / hold_s) * hold_s;
  push(&to_computer, (Timed){time, 0, as_heard(byte, hz / cycles_per_bit(), baud) & 255});
  if (!paced) stop_cycle = fmin(stop_cycle, base_cycle + ceil((time - base_s) * hz));
}

// What the computer sends waits for the next USB frame.
static void send_byte(int byte) {
  double time = fmax(frame_s ? ceil(now_s() / frame_s) * frame_s : now_s(), out_free_s);
  out_free_s = time + 10 / baud;
  push(&to_board, (Timed){time, 0, byte});
}

static void on_sleep(avr_t* avr, avr_cycle_count_t cycles) {
  if (avr->cycle + 1 + cycles > stop_cycle && stop_cycle > avr->cycle) {
    avr->cycle = stop_cycle - 1 - cycles;  // simavr adds them back
  }
}

// A bootloader that only polls a flag need not be followed step by step.
static bool polling(void) {
  uint16_t* next = (uint16_t*)&avr->flash[avr->pc];
  bool skips = (next[-1] & 0xFC08) == 0xFC00 || (next[-1] & 0xFD00) == 0x9900;
  return *next == 0xCFFF || (skips && (*next == 0xCFFC || *next == 0xCFFE));
}

static void run_cycles(void) {
  if (!powered) avr->cycle = stop_cycle;
  while (avr->cycle < stop_cycle) {
    if (was_reset) after_reset();
    if (avr->pc >= SPARE && polling()) avr->cycle += 250;
    if (avr_run(avr) >= cpu_Done) exit(3);
    look_at_pins();
    if (!avr->sreg[S_I]) {
      if (!deaf_since) deaf_since = avr->cycle;
    } else if (deaf_since) {
      deaf_s = fmax(deaf_s, (avr->cycle - deaf_since) / hz);
      deaf_since = 0;
    }
  }
}

// When it is stepped, it stops early for bytes to the computer.
static void run_until(double end_s) {
  for (;;) {
    for (; next_s(&stimuli) <= now_s(); stimuli.out++) {
      Timed* stimulus = first(&stimuli);
      if (stimulus->what < 0) {
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ~stimulus->what), stimulus->value);
      } else {
        applied[stimulus->what] = stimulus->value;
        apply_levels();
      }
    }
    for (; next_s(&to_board) <= now_s(); to_board.out++) {
      int heard = as_heard(first(&to_board)->value, baud, hz / cycles_per_bit());
      uart->cycles_per_byte = 10 * cycles_per_bit();
      avr_raise_irq(uart->io.irq + UART_IRQ_INPUT,
                    (heard & 255) | (heard >> 8 ? 0 : UART_INPUT_FE));
      heard_s = now_s() + 10 / baud;
    }
    double until_s = paced ? end_s : fmin(end_s, next_s(&to_computer));
    if (now_s() >= until_s) return;
    until_s = fmin(until_s, fmin(next_s(&stimuli), next_s(&to_board)));
    stop_cycle = fmax(base_cycle + ceil((until_s - base_s) * hz), avr->cycle + 1);
    run_cycles();
  }
}

static void deliver(void) {
  uint8_t bytes[QUEUE];
  int count = 0;
  for (; next_s(&to_computer) <= now_s(); to_computer.out++) {
    bytes[count++] = first(&to_computer)->value;
  }
  if (!count) return;
  if (paced) {
    if (users && write(master, bytes, count) < 0) return;  // its buffer is full, and they are lost
    return;
  }
  fputs("bytes ", news);
  for (int i = 0; i < count; i++) fprintf(news, "%02x", bytes[i]);
  fputs("\n", news);
}

static void make_port(void) {
  struct termios2 modes;
  master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  unlockpt(master);
  slave = open(ptsname(master), O_RDWR | O_NOCTTY);
  ioctl(slave, TCGETS2, &modes);
  modes.c_iflag = modes.c_oflag = modes.c_lflag = 0;
  ioctl(slave, TCSETS2, &modes);
  users = 0;
  inotify_add_watch(watcher, ptsname(master), IN_OPEN | IN_CLOSE);
  fprintf(news, "port %s\n", ptsname(master));
}

// A pseudo-terminal has no DTR. A real port raises it for its first user, which resets the board.
static void serve_port(void) {
  struct inotify_event event;
  while (read(watcher, &event, sizeof event) > 0) {
    if (event.mask & IN_OPEN && !users++ && powered) reset(avr->reset_flags.extrf);
    if (event.mask & IN_CLOSE && users) users--;
  }
  if (!powered) return;
  uint8_t bytes[4096];
  struct termios2 modes;
  int count = read(master, bytes, sizeof bytes);
  if (!ioctl(slave, TCGETS2, &modes) && modes.c_ospeed) baud = modes.c_ospeed;
  for (int i = 0; i < count; i++) send_byte(bytes[i]);
}

static void set_error(double error) {
  base_s = now_s();
  base_cycle = avr->cycle;
  hz = 16e6 * (1 + error);
}

static void power(bool on) {
  powered = on;
  to_board.out = to_board.in;
  to_computer.out = to_computer.in;
  reset(avr->reset_flags.porf);
  if (paced && on) make_port();
  if (paced && !on) close(slave), close(master), master = -1;
}

static void obey(char* line) {
  double number;
  int what, value, used;
  if (sscanf(line, "pin %d %d %lf", &what, &value, &number) == 3) {
    push(&stimuli, (Timed){number, what, value});
  } else if (sscanf(line, "millivolts %d %d %lf", &what, &value, &number) == 3) {
    push(&stimuli, (Timed){number, ~what, value});
  } else if (!strncmp(line, "send ", 5)) {
    for (line += 5; sscanf(line, "%2x%n", &value, &used) == 1; line += used) send_byte(value);
  } else if (sscanf(line, "run %lf", &number) == 1) {
    run_until(number);
  } else if (sscanf(line, "baud %lf", &number) == 1) {
    baud = number;
  } else if (sscanf(line, "error %lf", &number) == 1) {
    set_error(number);
  } else if (sscanf(line, "power %d", &value) == 1) {
    power(value);
  } else if (!strcmp(line, "reset\n")) {
    reset(avr->reset_flags.extrf);
  } else if (!strcmp(line, "hang\n")) {
    while (avr->state != cpu_Sleeping) stop_cycle = avr->cycle + 1, run_cycles();
    *(uint16_t*)&avr->flash[SPARE] = 0xCFFF;  // a jump to itself
    avr->pc = SPARE;
    avr->state = cpu_Running;
  } else if (!strcmp(line, "deaf\n")) {
    fprintf(news, "deaf %.9f\n", deaf_s);
    deaf_s = 0;
  }
  run_until(now_s());
}

// News waits for a question, so that a test that is not reading never holds the board up.
static void answer(void) {
  deliver();
  fclose(news);
  printf("%sok %.9f %.9f %.9f\n", news_text, now_s(), heard_s, started_s);
  fflush(stdout);
  free(news_text);
  news = open_memstream(&news_text, &news_size);
}

static void wait_for_work(struct pollfd* sources) {
  avr_cycle_timer_slot_p timer = avr->cycle_timers.timer;
  double until_s = !powered ? 1e9 : avr->state == cpu_Sleeping && timer ? time_of(timer->when) : 0;
  until_s = fmin(until_s, fmin(next_s(&stimuli), next_s(&to_board)));
  // Nothing that the board does can reach the computer before the adapter's timer runs out.
  double grain_s = fmax(hold_s, 0.001);
  until_s = fmin(ceil(fmax(until_s, now_s()) / grain_s) * grain_s, next_s(&to_computer));
  double left_s = fmin(fmax(until_s - (monotonic_s() - started_s), 0), 0.5);
  ppoll(sources, 3, &(struct timespec){0, left_s * 1e9}, NULL);
}

int main(int count, char** arguments) {
  FILE* image = count == 7 ? fopen(arguments[6], "rb") : NULL;
  if (!image) return 2;
  paced = !strcmp(arguments[1], "paced");
  frame_s = atof(arguments[3]), hold_s = atof(arguments[4]);
  news = open_memstream(&news_text, &news_size);

  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr->frequency = hz = 16e6;
  avr->vcc = avr->avcc = 5000;
  avr->log = LOG_NONE;
  avr->sleep = on_sleep;
  avr->reset = on_reset;
  avr->reset_pc = atoi(arguments[5]);
  if (!fread(avr->flash, 1, avr->flashend + 1, image)) return 2;
  set_error(atof(arguments[2]));
  for (avr_io_t* io = avr->io_port; io; io = io->next) {
    if (!strcmp(io->kind, "uart")) uart = (avr_uart_t*)io;
  }
  uart->flags = 0;
  avr_irq_register_notify(uart->io.irq + UART_IRQ_OUTPUT, on_byte, NULL);
  for (int i = 0; i < 4; i++) {
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_TIMER_GETIRQ(compares[i].timer),
                                          TIMER_IRQ_OUT_COMP + compares[i].channel),
                            on_compare, &compares[i].level);
  }
  for (int pin = 0; pin < PINS; pin++) levels[pin] = applied[pin] = FLOATING;
  if (paced) watcher = inotify_init1(IN_NONBLOCK);
  started_s = monotonic_s();
  power(true);

  char* line = NULL;
  size_t size = 0;
  for (;;) {
    struct pollfd sources[] = {{0, POLLIN, 0}, {watcher, POLLIN, 0}, {master, POLLIN, 0}};
    if (paced) {
      wait_for_work(sources);
      run_until(monotonic_s() - started_s);
      serve_port();
      deliver();
      if (!sources[0].revents) continue;
    }
    if (getline(&line, &size, stdin) < 0) return 0;  // the next comes only after our answer
    obey(line);
    answer();
  }
}
