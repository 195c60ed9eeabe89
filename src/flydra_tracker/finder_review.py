"""Watches a Finder's speed and results, for the mistakes that raise no error."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median

from freemovr.rig.finder import FinderSettings

REVIEW_IMAGES = 50
"""A Finder's speed and its results are judged after each stretch of this many images."""
_NONE_FOR_IMAGES = 500
_REVIEW_S = 1.0


class FinderReview:
    """Names each kind of trouble the first time, and again after ten times as many stretches."""

    def __init__(self, roles: FinderSettings, period_s: float | None) -> None:
        self._roles, self._period_s = roles, period_s
        self._times_s: list[float] = []
        self._counts, self._stretches = Counter[str](), Counter[str]()
        self._images = self._animals = 0
        self._warnings: list[str] = []

    def add(self, took_s: float, counts: Mapping[str, int]) -> None:
        self._times_s.append(took_s)
        self._counts.update(counts)
        self._images, self._animals = self._images + 1, self._animals + counts["kept"]
        if self._images == _NONE_FOR_IMAGES and not self._animals:
            self._warnings.append(
                f"The Finder has found no animal in {self._images} images. If one is in view, see "
                "what it finds with `freemovr preview`."
            )
        slow = len(self._times_s) >= 5 and sum(self._times_s) > _REVIEW_S
        if slow or len(self._times_s) == REVIEW_IMAGES:
            for kind, message in self._troubles():
                self._stretches[kind] += 1
                if self._stretches[kind] in (1, 10, 100, 1000, 10_000):
                    self._warnings.append(message)
            self._times_s, self._counts = [], Counter()

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _troubles(self) -> Iterable[tuple[str, str]]:
        roles, counts, took_s = self._roles, self._counts, median(self._times_s)

        def often(some: int, of: int, share: float) -> bool:
            return of >= 10 and some > share * of

        if self._period_s and took_s > self._period_s:
            yield "slow", too_slow(took_s, self._period_s)
        if often(counts["outside"], counts["keypoints"], 0.25):
            yield (
                "outside",
                f"{counts['outside']} of the Finder's last {counts['keypoints']} keypoints lay "
                "outside the image, and were left out. Check its scale, and that x comes first.",
            )
        if often(counts["corner"], counts["keypoints"], 0.25):
            yield (
                "corner",
                f"{counts['corner']} of the Finder's last {counts['keypoints']} keypoints lay at "
                "the image's corner. Give them in pixels, and leave out those that are not seen.",
            )
        if often(lost := counts["animals"] - counts["bodies"], counts["animals"], 0.5):
            yield (
                "body",
                f"{lost} of the Finder's last {counts['animals']} animals were left out, for want "
                f"of {' or '.join(roles.body)}. Make detector.finder.body of keypoints that are "
                "always in view, or lower min_score.",
            )
        if often(counts["headless"], counts["kept"], 0.5):
            yield (
                "head",
                f"{counts['headless']} of the Finder's last {counts['kept']} animals showed no "
                "head. Make detector.finder.eyes, behind and ahead of keypoints that are in view, "
                "or lower min_score.",
            )


def too_slow(took_s: float, period_s: float) -> str:
    return (
        f"The Finder takes {took_s * 1e3:.3g} ms for an image, but one comes every "
        f"{period_s * 1e3:.3g} ms, so images are late or dropped. Use a smaller network, a smaller "
        "scale or a graphics card, or lower cameras.frame_rate_hz."
    )
