// Obeys commands, and switches everything off when they stop coming.
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <stddef.h>

#include "board.h"

#define QUIET (240 * TICKS_PER_MS)
// Longer than the 250 ms of silence for which avrdude waits.
#define GREETING_GAP (300 * TICKS_PER_MS)
#define LONGEST_SLEEP (25 * TICKS_PER_MS)
#define TOO_SOON_TO_SLEEP 40
#define BARE offsetof(Command, pin)
#define WITH_PIN offsetof(Command, train)

// The counter first wraps after 4 s and not 36 minutes, so that every test meets a wrap.
volatile uint16_t overflows = -122;
volatile bool stirred;

static Pin pins[END_PIN - FIRST_PIN];

ISR(TIMER1_OVF_vect) { overflows++; }

ISR(TIMER1_COMPB_vect) { stirred = true; }

// The main loop has hung. The old Nano's bootloader never gets past a watchdog's reset, so this
// starts afresh without one. If even this cannot run, the reset follows.
ISR(WDT_vect, ISR_NAKED) { __asm__ volatile("jmp 0"); }

// Nothing is taken for granted, because a restart by the watchdog resets no register.
static void start(void) {
  for (uint8_t port = 0; port < PORTS; port++) {
    DDR_OF(port) = 0;
    PORT_OF(port) = 0;
  }
  TCCR0A = TCCR2A = TCCR0B = TCCR2B = 0;
  PCICR = PCMSK0 = PCMSK1 = PCMSK2 = ADCSRA = 0;

  MCUSR = 0;
  wdt_reset();
  // The second write must follow within four cycles. The time is 64 ms.
  __asm__ volatile("sts %0, %1\n sts %0, %2" ::"n"(_SFR_MEM_ADDR(WDTCSR)),
                   "r"((uint8_t)(_BV(WDCE) | _BV(WDE))),
                   "r"((uint8_t)(_BV(WDIE) | _BV(WDE) | _BV(WDP1))));

  TCCR1A = 0;
  TCCR1B = _BV(CS11);
  TIMSK1 = _BV(TOIE1) | _BV(OCIE1B);
  SMCR = _BV(SE);  // idle, in which all clocks run
  link_start();

  for (uint8_t number = FIRST_PIN; number < END_PIN; number++) {
    Pin* pin = &pins[number - FIRST_PIN];
    pin->number = number;
    pin->port = number < 8 ? 2 : number < PIN_A0 ? 0 : 1;
    if (number < PIN_A6) pin->mask = 1 << (number < PIN_A0 ? number % 8 : number - PIN_A0);
  }
  sei();
}

static void configure(Pin* pin, uint8_t role, bool flag, uint32_t span) {
  if (pin->role == OUTPUT) outputs_stop(pin);
  if (pin->role > OUTPUT) inputs_release(pin);
  pin->role = role;
  if (role == OUTPUT) {
    outputs_claim(pin, flag);
    return;
  }
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    DDR_OF(pin->port) &= ~pin->mask;
    write_bits(&PORT_OF(pin->port), pin->mask, flag);
  }
  if (role != UNUSED) inputs_claim(pin, span);
}

static void report_levels(void) {
  for (Pin* pin = pins; pin < pins + END_PIN - FIRST_PIN; pin++) {
    if (pin->role == OUTPUT) outputs_report(pin);
    // A change that is settling will be dated by its first contact, so this must be no later.
    if (pin->role == DIGITAL) {
      link_record(pin->number, pin->on, pin->in.unsettled ? pin->in.first_contact : ticks());
    }
  }
}

// False for what makes no sense, which then counts as not heard.
static bool obey(Command* command, uint8_t size) {
  if (size == BARE) {
    if (command->kind == 'l') report_levels();
    if (command->kind == 'x') outputs_stop_all();
    return command->kind == 'p' || command->kind == 'l' || command->kind == 'x';
  }
  if (size < WITH_PIN || command->pin < FIRST_PIN || command->pin >= END_PIN) return false;
  Pin* pin = &pins[command->pin - FIRST_PIN];
  size -= WITH_PIN;
  if (command->kind == 'c' && size == sizeof command->use && command->use.role <= ANALOGUE) {
    configure(pin, command->use.role, command->use.flag, command->use.span);
  } else if (pin->role != OUTPUT) {
    return false;
  } else if (command->kind == 'o' && size == 0) {
    outputs_stop(pin);
  } else if (command->kind == 'd' && (size == sizeof(Train) || size == offsetof(Train, more))) {
    if (size < sizeof(Train)) command->train.more = 0;
    outputs_drive(pin, &command->train);
  } else {
    return false;
  }
  return true;
}

static void sleep_until(uint32_t due) {
  cli();
  if (!reached(due, ticks_unguarded() + TOO_SOON_TO_SLEEP)) {
    OCR1B = due;
    while (!stirred) {
      sei();  // takes effect only after the next instruction
      sleep_cpu();
      __asm__ volatile("nop");
      cli();
    }
  }
  stirred = false;
  sei();
}

int main(void) {
  start();
  bool fresh = true, quiet = true;
  uint32_t due = ticks();  // of the switching off, or once it is quiet of the next greeting
  for (;;) {
    wdt_reset();
    uint8_t size;
    Command* command = link_receive(&size);
    if (command && obey(command, size)) {
      link_acknowledge(command->number);
      fresh = quiet = false;
      due = ticks() + QUIET;
    }
    uint32_t now = ticks(), soonest = now + LONGEST_SLEEP;
    if (reached(due, now)) {
      if (!quiet && outputs_stop_all()) link_record(QUIET_RECORD, 0, now);
      link_greet(fresh);
      quiet = true;
      due = now + GREETING_GAP;
    }
    keep_sooner(&soonest, due);
    inputs_serve(&soonest);
    link_send();
    if (!command) sleep_until(soonest);
  }
}
