// The I/O board's firmware, for an ATmega328P at 16 MHz. ../protocol.py is the other side.
//
// Work is done at three levels. Short interrupts take bytes and stamp inputs. The outputs' timer
// interrupt gives way to those. The main loop does the rest, and sleeps when it has nothing to do.
#pragma once

#include <avr/interrupt.h>
#include <avr/io.h>
#include <stdbool.h>
#include <stdint.h>
#include <util/atomic.h>

#define CPU_HZ 16000000L
#define TICKS_PER_MS 2000L
#define INLINE static inline __attribute__((always_inline))

// As Arduino counts them: A0 is 14. A6 and A7 reach only the converter.
enum { FIRST_PIN = 2, PIN_A0 = 14, PIN_A6 = 20, END_PIN = 22 };
enum { QUIET_RECORD = 30, LOST_RECORD = 31 };
enum { UNUSED, OUTPUT, DIGITAL, ANALOGUE };

// Ports B, C and D are 0, 1 and 2.
#define PORTS 3
#define PIN_OF(port) (&PINB)[3 * (port)]
#define DDR_OF(port) (&DDRB)[3 * (port)]
#define PORT_OF(port) (&PORTB)[3 * (port)]

// 40 bits of ticks, of which a lap is 2^24. A deadline is thus never far enough off to wrap.
typedef struct {
  __uint24 ticks;
  uint16_t laps;
} Span;

// As it arrives. A single pulse ends after `last`.
typedef struct {
  uint8_t duty;  // on for duty + 1 of 256
  Span last;
  __uint24 more;  // pulses after the one under way
  Span width, gap;
  uint8_t fraction;  // 256ths of a tick, added to each gap
} Train;

typedef struct {
  uint8_t number, role, port, mask;
  bool on;  // an output's state, or an input's settled level
  union {
    struct {
      uint32_t due;
      uint16_t laps;
      uint8_t carry;
      bool inverted;
      Train train;
    } out;
    struct {
      uint32_t span;  // the debounce, or the time between samples
      uint32_t due, first_contact;
      bool level, unsettled;
    } in;
  };
} Pin;

// main.c
extern volatile uint16_t overflows;
extern volatile bool stirred;  // an interrupt has left work for the main loop

// With interrupts off. A tick is 0.5 us.
INLINE uint32_t ticks_unguarded(void) {
  union {
    uint16_t halves[2];
    uint32_t whole;
  } time;
  time.halves[0] = TCNT1;
  time.halves[1] = overflows;
  if ((TIFR1 & _BV(TOV1)) && time.halves[0] < 0x8000) time.halves[1]++;
  return time.whole;
}

// With interrupts on.
INLINE uint32_t ticks(void) {
  cli();
  uint32_t time = ticks_unguarded();
  sei();
  return time;
}

INLINE bool reached(uint32_t due, uint32_t now) { return (int32_t)(now - due) >= 0; }

INLINE void keep_sooner(uint32_t* soonest, uint32_t due) {
  if (reached(due, *soonest)) *soonest = due;
}

INLINE void write_bits(volatile uint8_t* reg, uint8_t mask, bool set) {
  *reg = set ? *reg | mask : *reg & ~mask;
}

// link.c
typedef struct {
  uint16_t number;
  uint8_t kind, pin;
  union {
    Train train;
    struct {
      uint8_t role, flag;  // inverted, or pulled up
      uint32_t span;
    } use;
  };
} Command;

void link_start(void);
// The next whole command and its size, or null. It lasts until the next call.
Command* link_receive(uint8_t* size);
void link_acknowledge(uint16_t number);
void link_greet(bool fresh);
void link_record(uint8_t pin, uint16_t value, uint32_t time);
void link_note_loss(uint32_t time);  // with interrupts off
void link_send(void);

// outputs.c
void outputs_claim(Pin* pin, bool inverted);
void outputs_drive(Pin* pin, const Train* train);
void outputs_stop(Pin* pin);
bool outputs_stop_all(void);  // whether any was on, or between two pulses
void outputs_report(Pin* pin);

// inputs.c
void inputs_claim(Pin* pin, uint32_t span);
void inputs_release(Pin* pin);
void inputs_serve(uint32_t* soonest);
