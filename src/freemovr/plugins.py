"""Finds plugins by name: the built-in ones, installed entry points and files given at start-up."""

import hashlib
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from pydantic import ValidationError

from freemovr.errors import FreemoVRError, InputError, suggestion
from freemovr.settings import describe
from freemovr.world import World

ENTRY_POINT_GROUP = "freemovr.plugins"
"""Each entry point names a module. Its public plugin classes are found, as in a file."""

BUILT_IN_PACKAGE = "freemovr_plugins"
USER_PREFIX = "user."
"""Goes before the name of a user's World that a built-in one has too."""
_MACHINERY = (
    *("freemovr", "freemovr_analysis", "freemovr_cli", "freemovr_experiment"),
    *("freemovr_rig", "freemovr_sim", "display_server", "flydra_tracker"),
)
_LIBRARIES = ("numpy", "onnxruntime", "pandas", "pydantic", "scipy", "serial")

Plugin = TypeVar("Plugin")


def plugin_name(plugin: type) -> str:
    """`VirtualPost` is `virtual_post`, unless the class sets `plugin_name`."""
    return vars(plugin).get("plugin_name") or snake_case(plugin.__name__)


@cache
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Plugins:
    """The plugins that this process may run. Messages and recordings only choose among them."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        """`paths` are Python files, or folders of them."""
        files = (file for path in paths for file in _python_files(Path(path)))
        self.files = list(dict.fromkeys(files))
        self._file_modules = [_import_file(file) for file in self.files]
        self._found: dict[type, dict[str, type]] = {}

    def find(self, kind: type[Plugin], name: str) -> type[Plugin]:
        """The subclass of `kind` (World, Experiment...) with that name."""
        known = self.all(kind)
        if name not in known:
            raise InputError(
                f"There is no {kind.__name__} named {name!r}. {suggestion(name, known)} "
                "For your own, pass its file with --plugins."
            )
        return known[name]

    def all(self, kind: type[Plugin]) -> dict[str, type[Plugin]]:
        if kind not in self._found:
            self._found[kind] = _by_name(kind, [*_installed_modules(), *self._file_modules])
        return self._found[kind]

    def name_of(self, kind: type, plugin: type) -> str | None:
        """The name by which `find` gives this very plugin, if any."""
        for name in (plugin_name(plugin), USER_PREFIX + plugin_name(plugin)):
            found: type | None = self.all(kind).get(name)
            if found is not None and (found is plugin or _same_source(found, plugin)):
                return name
        return None

    def sources(self, *used: object) -> list[Path]:
        """The files given at start-up, those of `used`, and those of the user's own Worlds."""
        classes = [item if isinstance(item, type) else type(item) for item in used]
        classes += [world for world in self.all(World).values() if not is_built_in(world)]
        defining = [Path(inspect.getfile(cls)).resolve() for cls in classes]
        return list(dict.fromkeys([*self.files, *defining]))

    def in_file(self, kind: type[Plugin], path: Path) -> dict[str, type[Plugin]]:
        """Those that one of `files` defines."""
        module = self._file_modules[self.files.index(path.resolve())]
        own = [
            cls for cls in _by_name(kind, [module]).values() if cls.__module__ == module.__name__
        ]
        return {self.name_of(kind, cls) or plugin_name(cls): cls for cls in own}


def explain(error: BaseException) -> str:
    """What a plugin raised, after the last line of the plugin's own code that ran."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_library(frame.filename)]
    where = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
    if isinstance(error, ValidationError):
        what = " ".join(f"{error.title}: {line}" for line in describe(error))
        if any(problem["type"] == "frozen_instance" for problem in error.errors()):
            what = f"{error.title} cannot change. Keep a trial's variables in trial.memory."
    elif isinstance(error, FreemoVRError):
        what = str(error)
    else:
        what = f"{type(error).__name__}: {error}"
    return where + what + ("" if what.endswith((".", "?", "`")) else ".")


def _is_library(file: str) -> bool:
    """True for FreemoVR's machinery, Python itself and the libraries that plugins call."""
    ours = [Path(__file__).parents[1] / package for package in _MACHINERY]
    theirs = [Path(sys.modules[name].__path__[0]) for name in _LIBRARIES if name in sys.modules]
    path = Path(file)
    is_standard = path.is_relative_to(Path(inspect.__file__).parent) and (
        "site-packages" not in path.parts
    )
    return not path.is_absolute() or is_standard or any(map(path.is_relative_to, ours + theirs))


def is_built_in(plugin: type) -> bool:
    return plugin.__module__.partition(".")[0] in (BUILT_IN_PACKAGE, __package__)


def _by_name(kind: type[Plugin], modules: list[ModuleType]) -> dict[str, type[Plugin]]:
    plugins = [
        plugin
        for module in modules
        for label, plugin in vars(module).items()
        if not label.startswith("_") and inspect.isclass(plugin) and plugin is not kind
        if issubclass(plugin, kind) and not inspect.isabstract(plugin)
    ]
    built_in = {plugin_name(plugin) for plugin in plugins if is_built_in(plugin)}
    found: dict[str, type[Plugin]] = {}
    for plugin in plugins:
        name = plugin_name(plugin)
        # Experiments choose worlds by class, so a user's `Post` can live beside ours.
        if kind is World and name in built_in and not is_built_in(plugin):
            name = USER_PREFIX + name
        other = found.setdefault(name, plugin)
        if other is not plugin and not _same_source(other, plugin):
            raise InputError(
                f"Two {kind.__name__} plugins are named {plugin_name(plugin)!r}, in "
                f"{inspect.getfile(other)} and {inspect.getfile(plugin)}. Rename one."
            )
    return found


def _same_source(first: type, second: type) -> bool:
    """True for one class imported twice: by its path, and by its entry point."""
    return first.__name__ == second.__name__ and (
        _source(inspect.getfile(first)) == _source(inspect.getfile(second))
    )


@cache  # asked for every state that a trial publishes
def _source(file: str) -> bytes:
    return Path(file).read_bytes()


def _installed_modules() -> Iterator[ModuleType]:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            yield importlib.import_module(entry.module)
        except Exception as error:
            raise InputError(
                f"The installed plugin module {entry.module!r} does not import ({error!r}). "
                "Repair or uninstall its package."
            ) from error


def _python_files(path: Path) -> list[Path]:
    if path.is_dir():
        skipped = ("_", ".", "test_", "conftest.", "setup.")
        return sorted(f.resolve() for f in path.glob("*.py") if not f.name.startswith(skipped))
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"{path}: no such plugin file. Give a .py file, or a folder of them.")
    return [path.resolve()]


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = "freemovr_plugin_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        problem = explain(error)
        where = "" if problem.startswith(str(path)) else f"{path}: "
        raise InputError(f"{where}{problem} Correct the plugin.") from error
    return module
