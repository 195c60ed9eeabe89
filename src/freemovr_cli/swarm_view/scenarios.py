"""The scenario that the command starts from, and the file that it saves to."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freemovr.errors import InputError
from freemovr.plumbing.drafts import drafted, unused_path
from freemovr.plumbing.textfiles import read_text
from freemovr.rig import load_rig
from freemovr.rig.arena import Arena
from freemovr.settings import validate
from freemovr.swarm import Scenario, read_scenario, scenario_text
from freemovr.swarm.scenario import preset_for

_SPARE_STEM = "swarm-unsaved"
# As shares of the arena's size, from its centre.
_EXAMPLE = {
    "attractors": (0.27, 0.12, 0.15),
    "repellents": (0.08, -0.22, -0.15),
    "plumes": (-0.25, -0.1, 0.1),
}


def opening_scenario(rig_name: str | None, file: Path | None, **options: Any) -> Scenario:
    """`options` that are not None replace the scenario's fields."""
    if rig_name and _is_scenario(Path(rig_name)):
        raise InputError(f"{rig_name} is a scenario, not a rig. Open it with --scenario.")
    scenario = read_scenario(file) if file else None
    if scenario is None or scenario.arena is None or rig_name:
        rig = load_rig(rig_name or "flycave")
        scenario = scenario or Scenario(count=30, preset=preset_for(rig), **_example(rig.arena))
        try:
            scenario = scenario.within(rig.arena)
        except InputError as error:
            raise InputError(f"{file}, on rig {rig.name}: {error}") from None
    given = {key: value for key, value in options.items() if value is not None}
    return validate(Scenario, dict(scenario) | given, "The command line")


def _is_scenario(path: Path) -> bool:
    return path.is_file() and "swarm_format_version" in read_text(path)


def _example(arena: Arena) -> dict[str, Any]:
    size_m = np.array([*[arena.size_m[:2].min()] * 2, arena.size_m[2]])
    return {
        kind: [{"position_m": tidied(arena.centre_m + size_m * shares, arena)}]
        for kind, shares in _EXAMPLE.items()
    }


def tidied(position_m: ArrayLike, arena: Arena) -> list[float]:
    """Rounded to about a thousandth of the arena, and kept between its floor and its top."""
    x, y, z = np.round(
        np.asarray(position_m, float), 3 - round(math.log10(arena.size_m.max()))
    ).tolist()
    return [x, y, min(max(z, arena.lower_m[2]), arena.upper_m[2])]


class ScenarioFile:
    """Replaces no file but its own last save, or the opened scenario if `out` names that."""

    def __init__(self, out: Path | None, opened: Path | None = None, stem: str = "swarm") -> None:
        self._named, self._usual = out is not None, Path(f"{stem}.yaml").absolute()
        self.path = out.absolute() if out else unused_path(self._usual)
        self._own = bool(out and opened and out.exists() and out.samefile(opened))
        if self.path.exists() and not self._own:
            raise InputError(
                f"{out} exists already, and is left as it is. Choose another name; or, to change "
                "it, give it as --scenario too."
            )

    def save(self, scenario: Scenario) -> Path:
        if not (self._own or self._named):
            self.path = unused_path(self._usual)
        with drafted(self.path, replace=self._own) as draft:
            draft.write_text(scenario_text(scenario), encoding="utf-8")
        self._own = True
        return self.path


class SpareCopy:
    """Of what is not saved. It is written at each change, so no way of ending can lose that."""

    def __init__(self) -> None:
        self.earlier = sorted(Path().absolute().glob(f"{_SPARE_STEM}*.yaml"))
        """Those that other runs of the command left here."""
        self.path: Path | None = None
        self.trouble = ""
        self._file = ScenarioFile(None, stem=_SPARE_STEM)

    def keep(self, scenario: Scenario) -> None:
        try:
            self.path, self.trouble = self._file.save(scenario), ""
        except InputError as error:
            self.trouble = str(error)

    def discard(self) -> None:
        if self.path:
            with suppress(OSError):
                self.path.unlink()
        self.path, self.trouble, self._file = None, "", ScenarioFile(None, stem=_SPARE_STEM)
