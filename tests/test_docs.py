"""The manual's links lead somewhere, its commands exist, and it leaves out no key of a rig file."""

import json
import re
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from freemovr import Animal, Experiment, Finder, Ramp, Rig, Settings, World
from freemovr.plugins import Plugins
from support.made_up_recording import make_up
from support.manual import FENCED, PAGES, ROOT, blocks, cli, command_lines, page

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


def prose(path):
    return FENCED.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(path))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(path):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(path))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    pages = [path.relative_to(ROOT) for path in ROOT.glob("docs/**/*.md")]
    assert [path for path in pages if f"({path}" not in readme] == []


def find_command(words):
    command = cli()
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][\w-]*", words[0]):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_page
def test_commands_in_code_blocks_parse(path):
    for line in command_lines(path.read_text(encoding="utf-8")):
        command, words = find_command(line)
        if "--help" not in words:
            command.make_context("freemovr", words)  # parses, and runs nothing


@each_page
def test_commands_in_sentences_name_real_options(path):
    for line in re.findall(r"`freemovr\s(?!point map)([^`]+)`", prose(path)):
        command, words = find_command(line.split())
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert set(re.findall(r"--[a-z][\w-]*", " ".join(words))) <= known | {"--help"}, line


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for key, field in annotation.model_fields.items():
            yield key
            yield from keys_of(field.annotation)
    for inner in get_args(annotation):
        yield from keys_of(inner)


def test_every_key_of_the_rig_file_is_documented():
    text = "\n".join(path.read_text(encoding="utf-8") for path in PAGES)
    code = blocks(text, "yaml") + re.findall("`([^`]+)`", FENCED.sub("", text))
    keys = set(keys_of(Rig))
    assert {"radius_m", "trigger_line", "env_loader", "mirrors"} <= keys
    assert keys - set(re.findall(r"\w+", " ".join(code))) == set()


@cache
def settings_classes():
    for kind in World, Experiment, Animal, Finder:
        Plugins().all(kind)
    found = [Settings]
    for known in found:
        found += known.__subclasses__()
    return [known for known in found if known.__module__.startswith("freemovr")]


def tables_of_defaults(text):
    """For each such table: each key's last part, and what stands beside it."""
    for header, body in re.findall(r"(?m)^(\|.*\| Default \|.*)\n\|-.*\n((?:\|.*\n)+)", text):
        column, stated = [cell.strip() for cell in header.split("|")].index("Default"), {}
        for cells in (line.split("|") for line in body.splitlines()):
            keys = re.findall(r"`(?:\w+\.)*(\w+)`", cells[column - 1])
            said = cells[column].strip()
            values = said.split(", ") if len(keys) > 1 else [said]
            stated |= dict(
                zip(keys, values if len(values) == len(keys) else repeat(said), strict=False)
            )
        yield stated


def plain(default):
    """As the manual writes it: a grey or an origin is one number."""
    if isinstance(default, tuple) and len(set(default)) == 1:
        return default[0]
    return default.value if isinstance(default, Ramp) else default


def test_every_table_of_settings_gives_the_codes_keys_and_defaults():
    checked, wrong = 0, []
    for path in PAGES:
        for stated in tables_of_defaults(path.read_text(encoding="utf-8")):
            for key, said in stated.items():
                owners = [kind for kind in settings_classes() if key in kind.model_fields]
                assert owners, f"{path.name}: nothing has the setting {key}"
                shared = [len(stated.keys() & kind.model_fields.keys()) for kind in owners]
                defaults = [
                    plain(kind.model_fields[key].default)
                    for kind, count in zip(owners, shared, strict=True)
                    if count == max(shared)
                ]
                # None stands for a default that is worked out, which the page may spell out.
                if re.fullmatch(r"[-−]?[\d.]+|true|false|`\w+`", said) and None not in defaults:
                    checked += 1
                    value = said[1:-1] if said[0] == "`" else json.loads(said.replace("−", "-"))
                    if value not in defaults:
                        wrong.append((path.name, key, said, defaults))
    assert checked > 30 and wrong == []


def test_after_the_experiment(tmp_path, monkeypatch):
    """In this process, and with few pictures, to save time."""
    monkeypatch.setattr("freemovr_analysis.report.animation.views", lambda *_: ())
    monkeypatch.chdir(tmp_path)
    make_up(Path("monday.braid"), trials=4)
    for words in command_lines(page("analysis.md")):
        cli().main(words + ["--fps", "1"] * (words[0] == "replay"), standalone_mode=False)
    for name in ("monday.braid/report.html", "monday.braid/replay/views.webm", "monday.nwb"):
        assert Path(name).stat().st_size > 1000


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w./]*)`", page("architecture.md"))
    places = ROOT / "src", ROOT / "src/freemovr/formats", ROOT
    assert len(paths) > 20
    assert [path for path in paths if not any((place / path).exists() for place in places)] == []
