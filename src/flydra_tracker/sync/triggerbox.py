"""The Straw lab's trigger box: fires the cameras, and tells the time of each pulse."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from flydra_tracker.sync.box_port import TIMER_TICKS, BoxPort, Reading, Timer
from flydra_tracker.sync.pulse_clock import PulseClock, fit_pulse_clock
from flydra_tracker.sync.tempo import Tempo
from freemovr.errors import FreemoVRError, SetupError
from freemovr.recording import Log
from freemovr.usb.clock_fit import USB_FRAME_S
from freemovr.usb.ports import lasting_name

_READINGS = 100
_FIRST_READINGS = 3
_SOON_S = 0.0073
"""No whole number of periods, at a usual rate."""
_JUMP_S = 0.02
_STEP_S = 0.003
"""A smaller jump of this computer's clock, which shows only against a well fitted line."""
_WELL_FITTED, _WITNESSES = 20, 6
_LOOK_EVERY_S = 0.1
_REOPEN_EVERY_S = 0.5
_STRAY_IMAGES_S = 0.2
"""A box fires from power-up, and those images are still on the way when it has been stopped."""
_ARDUINO_NAP_S = 0.01
"""It sleeps this long in the middle of `T=`, because the rest has not arrived when it looks."""
_LANDING = (0.15, 0.25, 0.5)
"""The earliest, intended and latest part of a period in which a trim takes effect."""


class TriggerBox:
    """Opening it stops the pulses. Arm the cameras, then call `start`.

    One that is unplugged is started again when it is back, and its pulses' numbers count on.
    """

    def __init__(
        self,
        port: str,
        frame_rate_hz: float,
        *,
        log: Log | None = None,
        now: Callable[[], float] = time.time,
        ask_every_s: float = 1.5,
        boot_s: float = 10.0,
        wait: Callable[[threading.Event, float], object] = threading.Event.wait,
    ) -> None:
        """`wait` passes time on the clock of `now`, until the event is set."""
        timer = Timer.of(frame_rate_hz)
        self._top = self._trimmed_top = self._wanted_top = timer.top
        self.frame_rate_hz = timer.rate_hz
        """The rate before any trim, which the box's timer rounds."""
        self.started_s = math.inf
        """When it was last started; infinite while it is not firing for us."""
        self.first_pulse = 2
        """The number of the first pulse since then."""
        self._name, self._log, self._now, self._ask_every_s = port, log or Log(), now, ask_every_s
        self._wait, self._tempo, self._heard_s = wait, Tempo(), math.inf
        self._last_pulse = self._uncounted = 0
        """The second is what makes the box's own count a pulse's number."""
        self._unchecked: int | None = None
        """The pulse at which the last trim was aimed, until the box has told its time after it."""
        self._clock: PulseClock | None = None
        self._last_good_clock: PulseClock | None = None
        self._lates_s: deque[float] = deque(maxlen=_WITNESSES)
        """By how much each of the last questions, in a row, seemed held up."""
        self._readings: deque[tuple[float, float, float]] = deque(maxlen=_READINGS)
        self._settled, self._closing = threading.Event(), threading.Event()
        self._roused = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="triggerbox", daemon=True)
        self._pause = partial(wait, self._closing)
        manner = (timer, now, self._pause, boot_s, self._closing.is_set)
        self._port = BoxPort(port, *manner)
        self._lasting_name = lasting_name(port)
        self._reopen = partial(BoxPort, self._lasting_name, *manner)

    def start(self) -> None:
        with suppress(OSError):  # unplugged, so that no clock comes
            self._start()
            self._thread.start()
        if self.clock(timeout_s=3.0) is None:
            raise SetupError(
                f"The trigger box at {self._name} has stopped answering. Check its cable."
            )

    def clock(self, timeout_s: float = 0.0) -> PulseClock | None:
        """None until the box has answered after a start."""
        self._settled.wait(timeout_s)
        return self._clock

    def trim(self, period_s: float) -> None:
        """Changes the period by a few percent at most, within a few pulses. It does not wait."""
        if clock := self._clock:
            # An Arduino's period is a tick longer than its top.
            top = round(self._top * period_s / clock.period_s) - self._port.is_arduino
            self._wanted_top = min(top, self._port.highest_top)
            if self._wanted_top != self._trimmed_top:
                self._roused.set()

    def close(self) -> None:
        """Stops the pulses."""
        self._closing.set()
        self._roused.set()
        if self._thread.is_alive():
            self._thread.join()
        self._port.close()

    def _start(self) -> None:
        """The start is itself the first reading, since it is known where the timer stood."""
        port, before = self._port, self.first_pulse - 1
        self._trimmed_top, self._unchecked = self._top, None
        self._tempo = Tempo().stretched(before, port.stretch(self._top))
        self._last_pulse, self._uncounted = before, before - port.parked.pulse
        self._readings.clear()
        self.started_s = self._heard_s = self._now()
        port.start()
        self._readings.append((before + port.parked.ticks / self._top, self.started_s, math.inf))

    def _follow(self) -> None:
        while not self._closing.is_set():
            try:
                self._keep_time()
            except OSError as error:
                self._await_return(error)

    def _keep_time(self) -> None:
        failures = 0
        while not self._closing.is_set():
            if self._clock and self._unchecked is None and self._wanted_top != self._trimmed_top:
                self._send_trim(self._clock, self._wanted_top)
            if reading := self._port.read():
                self._note(reading)
            failures = 0 if reading else failures + 1
            if failures == 5:
                used = " Its last clock is used." * bool(self._clock)
                self._warn(f"has stopped answering.{used} Check its cable.")
            unsure = self._unchecked is not None or self._wanted_top != self._trimmed_top
            unsure |= 0 < len(self._lates_s) < _WITNESSES
            hurry = (unsure or not self._clock) and failures < 5
            self._rest(_SOON_S if hurry else self._interval_s())

    def _interval_s(self) -> float:
        """Short at first, so that the clock never reaches far beyond what gave its rate."""
        span_s = self._readings[-1][1] - self._readings[0][1]
        return min(_SOON_S + span_s / 8, self._ask_every_s)

    def _rest(self, seconds: float) -> None:
        looks = math.ceil(seconds / _LOOK_EVERY_S)
        for _ in range(looks):
            self._wait(self._roused, seconds / looks)
            self._port.drain()  # which fails once it is unplugged
            if self._roused.is_set():
                break
        self._roused.clear()

    def _await_return(self, error: OSError) -> None:
        self._last_good_clock = clock = self._clock or self._last_good_clock
        lost_s, refusal = self._heard_s, ""
        self.started_s, self._clock = math.inf, None
        self._settled.clear()
        self._warn(f"is lost ({error}). No camera is fired until it is back. Check its cable.")
        while not self._closing.is_set():
            self._port.close()
            self._pause(_REOPEN_EVERY_S)
            try:
                self._port = self._reopen()
                self._pause(_STRAY_IMAGES_S)
                due = math.ceil(clock.pulse_at(self._now())) if clock else 0
                self.first_pulse = max(due, self._last_pulse + 2)
                self._start()
            except (FreemoVRError, OSError) as failure:
                self.started_s = math.inf
                there = os.access(self._lasting_name, os.F_OK) and not self._closing.is_set()
                if there and refusal != str(failure):
                    self._warn(f"cannot be started again yet. {(refusal := str(failure))}")
            else:
                message = f"The trigger box at {self._name} is back at frame {self.first_pulse}."
                self._log.add_event(self._now(), "sync", "info", message)
                break
        self._log.add_disturbance(lost_s, self._now(), "the trigger box was lost")

    def _send_trim(self, clock: PulseClock, top: int) -> None:
        """Aims early in a period, so that it is known which pulse is the first to move.

        An Arduino changes the period that is under way, and overruns it if the timer has already
        passed the new top. A Pico changes the next one. A thread that wakes late sends nothing.
        """
        port, (earliest, intended, latest) = self._port, _LANDING
        nap_s = _ARDUINO_NAP_S * port.is_arduino
        pulse = math.ceil(clock.pulse_at(self._now() + nap_s) - intended)
        self._pause(clock.time_of(pulse + intended) - nap_s - self._now())
        if not earliest < clock.pulse_at(self._now() + nap_s) - pulse < latest:
            return
        self._unchecked = pulse = pulse + (not port.is_arduino)
        self._trimmed_top, self._tempo = top, self._tempo.stretched(pulse, port.stretch(top))
        self._clock = clock = clock._replace(tempo=self._tempo)
        port.set_top(top)
        self._pause(clock.time_of(pulse + 1 + intended) - self._now())

    def _check_trim(self, reading: Reading) -> bool:
        """Whether the trim's period is over. Mends the clock if an Arduino's timer overran it."""
        assert self._clock and self._unchecked is not None
        pulse, ticks, asked_s, _ = reading
        if 0 <= self._unchecked - pulse <= 1 and ticks <= self._trimmed_top:
            return False
        period_s = self._clock.period_s
        overrun_s = (TIMER_TICKS - 1 - self._trimmed_top) / self._top * period_s
        late_s = asked_s - self._clock.time_of(pulse) - ticks / self._top * period_s
        under_way = ticks > self._trimmed_top
        if self._port.is_arduino and (under_way or late_s > max(overrun_s / 2, USB_FRAME_S)):
            long = pulse if under_way else self._unchecked
            tempo = self._tempo.stretched(long, TIMER_TICKS / self._top)
            self._tempo = tempo.stretched(long + 1, self._port.stretch(self._trimmed_top))
            self._clock = self._clock._replace(tempo=self._tempo)
            self._warn(
                f"got a trim late, and paused for {overrun_s * 1e3:.0f} ms. "
                "If that recurs, plug it straight into this computer, or use a Pico."
            )
        self._unchecked = None
        return True

    def _note(self, reading: Reading) -> None:
        if reading.ticks < self._port.blind_ticks:
            return
        reading = reading._replace(pulse=reading.pulse + self._uncounted)
        pulse, ticks, asked_s, trip_s = reading
        if pulse < self._last_pulse:
            raise OSError("it has restarted, and counts afresh")
        self._last_pulse, self._heard_s = pulse, asked_s
        if self._unchecked is not None and not self._check_trim(reading):
            return
        elapsed = self._tempo.elapsed_at(pulse) + ticks / self._top
        if self._clock:
            late_s = self._clock.time_of(self._tempo.place_at(elapsed)) - asked_s
            if self._has_stepped(late_s) or not -_JUMP_S < late_s < trip_s + _JUMP_S:
                self._warn("and this computer's clock jumped apart. They are matched afresh.")
                self._readings.clear()
            elif asked_s - self._readings[-1][1] < self._interval_s() / 8:
                return  # or the questions after trims would crowd out the span that gives the rate
        self._readings.append((elapsed, asked_s, trip_s))
        if self._clock or len(self._readings) >= _FIRST_READINGS:
            readings, tolerance = np.array(self._readings), self._port.tolerance
            line = fit_pulse_clock(readings, 1 / self.frame_rate_hz, tolerance)
            self._clock = line._replace(tempo=self._tempo)
            self._settled.set()

    def _has_stepped(self, late_s: float) -> bool:
        """No question arrives before it is asked, and none is held up by the same time again."""
        if late_s <= _STEP_S or len(self._readings) < _WELL_FITTED:
            self._lates_s.clear()
            return late_s < -_STEP_S and len(self._readings) >= _WELL_FITTED
        self._lates_s.append(late_s)
        return len(self._lates_s) == _WITNESSES and float(np.ptp(self._lates_s)) < _STEP_S / 2

    def _warn(self, what: str) -> None:
        message = f"The trigger box at {self._name} {what}"
        self._log.add_event(self._now(), "sync", "warning", message)
