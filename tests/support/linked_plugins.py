"""An experiment for two live rigs. A trial lasts until the link or a partner ends it."""

from freemovr import Experiment
from freemovr_plugins.worlds import PartnerFish


class Together(Experiment):
    conditions = {"x": {}, "y": {}}
    rest_s = 0.05

    def start(self, trial):
        trial.show(PartnerFish(most=1))
        trial.set_partners(live=True)
