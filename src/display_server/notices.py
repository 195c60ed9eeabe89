"""A display's events. One whose cause goes on is repeated only at intervals."""

import math
from collections import OrderedDict
from collections.abc import Hashable

from freemovr.tables.log import Level, Log

REPEAT_AFTER_S = 10.0
_MOST_SUBJECTS = 100


class Notices:
    def __init__(self, log: Log, source: str) -> None:
        self._log, self._source = log, source
        self._said_s: OrderedDict[Hashable, float] = OrderedDict()
        self.now_s = 0.0
        """On the rig's clock."""

    def say(self, level: Level, message: str) -> None:
        self._log.add_event(self.now_s, self._source, level, message)

    def is_due(self, subject: Hashable) -> bool:
        """True at once, and then at intervals."""
        if abs(self.now_s - self._said_s.get(subject, -math.inf)) < REPEAT_AFTER_S:
            return False
        self._said_s[subject] = self.now_s
        if len(self._said_s) > _MOST_SUBJECTS:
            self._said_s.popitem(last=False)
        return True
