"""docs/api.md and the code agree, and what users copy from imports nothing else."""

import ast
import re
from importlib import import_module

import pytest

import freemovr
from freemovr import Animal, Experiment, Finder, World
from freemovr.plugins import Plugins, is_built_in
from support.manual import PAGES, ROOT, blocks, cli, page

SECTIONS = dict(re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", page("api.md")))
OURS = re.compile(r"(freemovr(?!_engine\b|_msgs)\w*|flydra_tracker|display_server)\b")


def rows(section):
    """The names in backticks in each cell of each row that starts with one."""
    lines = re.findall(r"(?m)^\| (`.*)\|$", SECTIONS[section])
    return [[re.findall("`(.+?)`", cell) for cell in line.split("|")] for line in lines]


LISTED = {
    "freemovr": [name for row in rows("`freemovr`") for name in row[0]],
    **{row[0][0]: row[1] for row in rows("Other modules")},
}


def test_the_page_lists_all_that_freemovr_offers():
    assert sorted(LISTED["freemovr"]) == sorted(freemovr.__all__)


@pytest.mark.parametrize("module", LISTED)
def test_every_listed_name_exists(module):
    assert [name for name in LISTED[module] if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize("kind", [World, Experiment, Animal, Finder])
def test_every_built_in_plugin_is_listed(kind):
    names = {plugin.__name__ for plugin in Plugins().all(kind).values() if is_built_in(plugin)}
    assert names and names <= {name for module in LISTED.values() for name in module}


def test_the_page_lists_every_command():
    assert sorted(name for row in rows("Commands") for name in row[0]) == sorted(cli().commands)


def samples():
    for path in PAGES:
        yield from ((path.name, body) for body in blocks(path.read_text("utf-8"), "python"))
    templates = ROOT.glob("src/freemovr_cli/data/templates/*/*.py.in")
    for path in (*ROOT.glob("examples/**/*.py"), *templates):
        yield path.name, path.read_text("utf-8").replace("${Name}", "Name").replace("$", "")


def imports_in(sources):
    return {
        (source, getattr(node, "module", alias.name), alias.name)
        for source, code in sources
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def internal(imported):
    return [
        (source, module, name)
        for source, module, name in imported
        if OURS.match(module) and name not in LISTED and name not in LISTED.get(module, ())
    ]


def test_docs_examples_and_templates_import_only_listed_names():
    imported = imports_in(samples())
    assert ("experiment.md", "freemovr_experiment", "dry_run") in imported
    assert internal(imported) == []


def test_built_in_plugins_import_only_listed_names_and_each_other():
    paths = ROOT.glob("src/freemovr_plugins/**/*.py")
    imported = imports_in((path.name, path.read_text("utf-8")) for path in paths)
    assert ("swarm.py", "freemovr.swarm", "Flock") in imported
    assert [row for row in internal(imported) if not row[1].startswith("freemovr_plugins")] == []
