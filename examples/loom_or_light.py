"""The rig file needs an output: `outputs: {opto: {port: /dev/ttyACM0, pin: 9, max_on_s: 1}}`."""

import math

from freemovr import CylinderZone, Experiment, Trigger
from freemovr_plugins.worlds import LoomingDisc


class LoomOrLight(Experiment):
    """A fly that crosses the middle gets a loom from its left, a train of light, or nothing."""

    outputs = ["opto"]

    crossing: Trigger = Trigger(
        zone=CylinderZone(radius_m=0.15), treatments=["loom", "light"], refractory_s=2
    )

    def between_trials(self):
        return LoomingDisc(start_deg=5, visible=False)

    def start(self, trial):
        trial.show(self.between_trials())

    def step(self, trial, animal):
        event = trial.fired(self.crossing)
        if event and event.treatment == "loom":
            left_deg = math.degrees(animal.heading_rad) + 90
            trial.update(visible=True, onset_s=trial.elapsed_s, azimuth_deg=left_deg)
        elif event and event.treatment == "light":
            trial.pulse("opto", 0.01, rate_hz=40, count=12)
        elif trial.elapsed_s > trial.world.onset_s + 1.2:
            trial.update(visible=False)
