// Times pulses and trains from timer 1's compare interrupt, and dims them with timers 0 and 2.
#include <stddef.h>

#include "board.h"

#define LAP (1UL << 24)
#define FOR_EVER 0xFFFF
#define LONGEST_WAIT (25 * TICKS_PER_MS)
#define TOO_SOON_TO_LEAVE 16
#define FULL 255
#define FAST_PWM (_BV(WGM01) | _BV(WGM00))
#define PWM_CLOCK _BV(CS01)  // 7.8 kHz, on both timers

// Timers 0 and 2 have their registers in the same order.
typedef struct {
  uint8_t modes, clock, count, compare_a, compare_b;
} Timer;

static Pin* running[END_PIN - FIRST_PIN];
static uint8_t running_count;

// Everything in this file is touched only between `hold` and the end of `serve`.
INLINE void hold(void) {
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { TIMSK1 &= ~_BV(OCIE1A); }
}

INLINE volatile Timer* timer_of(uint8_t number) {
  if (number == 5 || number == 6) return (volatile Timer*)&TCCR0A;
  if (number == 3 || number == 11) return (volatile Timer*)&TCCR2A;
  return NULL;
}

// Returns when it switched.
static uint32_t set(Pin* pin, bool on) {
  volatile Timer* timer = timer_of(pin->number);
  bool second = pin->number < 6;  // 3 and 5 are on their timers' channel B
  uint8_t bits = second ? _BV(COM0B1) | _BV(COM0B0) : _BV(COM0A1) | _BV(COM0A0);
  if (on && timer && pin->out.train.duty != FULL) {
    *(second ? &timer->compare_b : &timer->compare_a) = pin->out.train.duty;
    timer->modes |= FAST_PWM | (pin->out.inverted ? bits : bits & (_BV(COM0A1) | _BV(COM0B1)));
    if (!timer->clock) {
      timer->count = 254;  // so that a cycle begins with the pulse
      timer->clock = PWM_CLOCK;
    }
  } else {
    write_bits(&PORT_OF(pin->port), pin->mask, on != pin->out.inverted);
    if (timer && (timer->modes &= ~bits) == FAST_PWM) timer->clock = 0;
  }
  uint32_t now = ticks();
  if (on != pin->on) link_record(pin->number, on, now);
  pin->on = on;
  return now;
}

// From when the last edge was due, and not from when it came, so that no delay adds up.
INLINE void wait(Pin* pin, const Span* span) {
  pin->out.due += span->ticks;
  pin->out.laps = span->laps;
}

INLINE void wait_for_pulse_end(Pin* pin) {
  wait(pin, pin->out.train.more ? &pin->out.train.width : &pin->out.train.last);
}

// False at the end of its train.
static bool __attribute__((noinline)) step(Pin* pin) {
  Train* train = &pin->out.train;
  if (pin->out.laps) {
    if (pin->out.laps != FOR_EVER) pin->out.laps--;
    pin->out.due += LAP;
  } else if (pin->on) {
    set(pin, false);
    if (!train->more) return false;
    wait(pin, &train->gap);
    pin->out.carry += train->fraction;
    if (pin->out.carry < train->fraction) pin->out.due++;
  } else {
    set(pin, true);
    train->more--;
    wait_for_pulse_end(pin);
  }
  return true;
}

// Makes the edges that are due, and sets the interrupt for the next. Returns with interrupts off.
static void serve(void) {
  for (;;) {
    sei();
    uint32_t now = ticks();
    int32_t soonest = LONGEST_WAIT;
    for (uint8_t i = running_count; i--;) {
      Pin* pin = running[i];
      int32_t left = pin->out.due - now;
      if (left <= 0) {
        if (!step(pin)) {
          running[i] = running[--running_count];
          continue;
        }
        left = pin->out.due - now;
      }
      if (left < soonest) soonest = left;
    }
    uint32_t due = now + soonest;
    cli();
    if (!running_count) return;
    if (!reached(due, ticks_unguarded() + TOO_SOON_TO_LEAVE)) {
      OCR1A = due;
      TIMSK1 |= _BV(OCIE1A);
      return;
    }
  }
}

ISR(TIMER1_COMPA_vect) {
  hold();
  serve();
}

static void resume(void) {
  serve();
  sei();
}

static void forget(Pin* pin) {
  for (uint8_t i = running_count; i--;) {
    if (running[i] == pin) running[i] = running[--running_count];
  }
}

// The level comes before the direction, so that an inverted pin is never low.
void outputs_claim(Pin* pin, bool inverted) {
  hold();
  pin->on = false;
  pin->out.inverted = inverted;
  set(pin, false);
  DDR_OF(pin->port) |= pin->mask;
  resume();
}

void outputs_drive(Pin* pin, const Train* train) {
  hold();
  forget(pin);
  running[running_count++] = pin;
  pin->out.train = *train;
  pin->out.carry = 0;
  pin->out.due = set(pin, true);
  wait_for_pulse_end(pin);
  resume();
}

void outputs_stop(Pin* pin) {
  hold();
  set(pin, false);
  forget(pin);
  resume();
}

bool outputs_stop_all(void) {
  hold();
  bool any = running_count;
  while (running_count) set(running[--running_count], false);
  return any;
}

void outputs_report(Pin* pin) {
  hold();
  link_record(pin->number, pin->on, ticks());
  resume();
}
