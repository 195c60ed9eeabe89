"""A mouse that runs to the end of the walkway hears a tone. If it then licks, it gets water.

Rehearse it on `lick_rig`, whose simulated mouse licks after every tone.
"""

from freemovr import BoxZone, Experiment, Measure, Positive, PureTone, Sound, Zone
from freemovr_plugins.worlds import Blank


class LickTask(Experiment):
    """A high tone offers water, and a low one none."""

    conditions = {"go": {"rewarded": True}, "no_go": {"rewarded": False}}
    measures = {
        "licks": Measure("Licks after the tone", summary="sum"),
        "reaction_s": Measure("From the tone to the first lick", unit="s", summary="first"),
    }
    outputs = ["valve"]
    inputs = ["lick"]
    trial_s = 60

    spout: Zone = BoxZone(lower_m=(0.2, -0.1, 0.3), upper_m=(0.5, 0.1, 0.4), margin_m=0.02)
    go_tone: Sound = PureTone(frequency_hz=12_000, duration_s=0.2)
    no_go_tone: Sound = PureTone(frequency_hz=4_000, duration_s=0.2)
    window_s: Positive = 2.0
    valve_s: Positive = 0.04

    def start(self, trial):
        trial.show(Blank())
        trial.memory.tone_s, trial.memory.answered = None, False

    def step(self, trial, animal):
        memory, rewarded = trial.memory, trial.condition.rewarded
        if memory.tone_s is None:
            if trial.entered(self.spout):
                memory.tone_s = trial.play(self.go_tone if rewarded else self.no_go_tone)
            return
        licks_s = [time_s for time_s in trial.rose("lick") if time_s > memory.tone_s]
        trial.log(licks=len(licks_s))
        if licks_s and not memory.answered:
            memory.answered = True
            trial.log(reaction_s=licks_s[0] - memory.tone_s)
            if rewarded:
                trial.pulse("valve", self.valve_s)
        if trial.now_s > memory.tone_s + self.window_s:
            trial.end("licked" if memory.answered else "no_lick")
