"""Reads the pages under docs/, for the tests that hold them to the product."""

import re
import shlex
from functools import cache
from pathlib import Path

import typer

from freemovr_cli.main import app, command_names, register

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "examples/README.md"]
FENCED = re.compile(r"(?ms)^ *```(\w*)[^\n]*\n(.*?)^ *```$")
_COMMAND = re.compile(r"\s*(?:\w+=\S+ )*(?:\.venv/bin/)?freemovr (.*?)(?: [>|] .*)?$")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    return [body for kind, body in FENCED.findall(text) if kind == language]


def command_lines(text):
    """The arguments of each `freemovr` command in a code block."""
    for _, body in FENCED.findall(text):
        for line in body.replace("\\\n", " ").splitlines():
            if found := _COMMAND.match(line.replace("$seed", "1")):
                yield shlex.split(found[1], comments=True)


@cache
def cli():
    """The whole command, as a tree of groups and commands."""
    register(command_names())
    return typer.main.get_command(app)
