"""The one reader of text, YAML and JSON files, as people's editors save them."""

import json
import logging
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from freemovr.errors import InputError

MAX_TEXT_BYTES = 64 * 2**20
MAX_YAML_VALUES = 1_000_000
MAX_YAML_MARKS = 250_000
"""Of those that can start a value. Parsing is slow, so they are counted first."""
MAX_YAML_CHARACTERS = 8 * 2**20
MAX_NESTING = 50
MAX_DIGITS = 300
"""Of a whole number. A float holds no more."""
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
"""For a file with no BOM. Any bytes are Latin-1, so that the library never goes on to guess."""
_PASTED_SPACES = re.compile(r"(?m)(?:^|(?<=[:,-])) *[\xa0\u202f][ \xa0\u202f]*")
logging.getLogger("bs4.dammit").disabled = True  # it takes an empty file for a damaged one


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """Reads UTF-8, UTF-16 or Windows-1252, with or without a BOM. Lines end in a line feed."""
    from bs4.dammit import UnicodeDammit

    most_bytes = most_bytes or MAX_TEXT_BYTES
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from None
    if len(data) > most_bytes:
        raise InputError(f"{path}: over {most_bytes >> 20} MiB. Is it the right file?")
    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: not a text file. Is it the right one? Save text as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


_INT, _FLOAT, _TEXT, _MERGE = (f"tag:yaml.org,2002:{t}" for t in ("int", "float", "str", "merge"))
_STRICTER_TAGS = (":bool", ":int", ":float", ":timestamp")


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number and `no`, `off`, `1:30` or a date as text, as YAML 1.2 does."""

    yaml_implicit_resolvers = {
        first: [pair for pair in pairs if not pair[0].endswith(_STRICTER_TAGS)]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _kind, _pattern, _first in (
    ("bool", r"(?i:true|false)", "tTfF"),
    ("int", r"[-+]?(0|[1-9][0-9_]*)|0x[0-9a-fA-F]+", "-+0123456789"),
    (
        "float",
        r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE][-+]?[0-9]+"
        r"|[-+]?\.(?i:inf)|\.(?i:nan)",
        "-+0123456789.",
    ),
):
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_kind}", re.compile(f"^(?:{_pattern})$"), list(_first)
    )


class _AsTyped:
    """A number that, where a name is wanted, is still `1.10` or `12_3`."""

    text: str

    def __str__(self) -> str:
        return self.text


class _TypedFloat(_AsTyped, float):
    pass


class _TypedInt(_AsTyped, int):
    pass


def _number(loader: _Loader, node: yaml.ScalarNode) -> float:
    value: float = yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    if str(value) == node.value:
        return value
    typed = _TypedInt(value) if node.tag == _INT else _TypedFloat(value)
    typed.text = node.value
    return typed


for _tag, _typed in ((_INT, _TypedInt), (_FLOAT, _TypedFloat)):
    _Loader.add_constructor(_tag, _number)
    yaml.SafeDumper.add_representer(_typed, lambda dumper, n: dumper.represent_data(n.real))


def _loader(text: str) -> _Loader:
    if "\xa0" in text or "\u202f" in text:  # no-break spaces, as copied from a web page
        text = _PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
    return _Loader(text)


def yaml_nodes(text: str) -> Any:
    """The tree of valid YAML, whose marks say where in `text` each value stands."""
    return _loader(text).get_single_node()


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, source: str, repeats: set[str] | None = None) -> Any:
    """Refuses repeated keys, decimal commas, and aliases that expand without bound.

    Given `repeats`, it adds each repeated key's place to that instead, and the last one counts.
    """
    if len(text) > MAX_YAML_CHARACTERS or sum(map(text.count, ",:?-[{")) > MAX_YAML_MARKS:
        raise InputError(f"{source}: it holds too many values for YAML. Is it the right file?")
    try:
        loader = _loader(text)
        root = loader.get_single_node()
        if root is None:
            raise InputError(f"{source}: it is empty. Is it the right file?")
        _check_nodes(root, source, repeats)
        return loader.construct_document(root)
    except RecursionError:
        raise InputError(f"{source}: nested over {MAX_NESTING} levels. Flatten it.") from None
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line}: not valid YAML ({error.problem}). "
            "Check brackets and quotes, and indent with spaces."
        ) from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # those of a wrong tag
        raise InputError(f"{source}: not valid YAML ({error}). Correct it.") from None


def _check_nodes(root: yaml.Node, source: str, repeats: set[str] | None) -> None:
    """Also makes every key text, but for plain whole numbers, so that `1.1` is not `1.10`."""
    pending, characters = [(root, 0)], 0
    for _ in range(MAX_YAML_VALUES):
        if not pending:
            return
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            raise RecursionError
        if characters > MAX_YAML_CHARACTERS:
            break
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            if node.tag == _INT:
                _require_short(node.value, f"{source}, line {node.start_mark.line + 1}")
        elif isinstance(node, yaml.SequenceNode):
            _refuse_decimal_commas(node.value, source)
            pending += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                where = f"{source}, line {key.start_mark.line + 1}"
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{where}: a key must be a name. Check its brackets.")
                if key.value in seen:
                    twice = f"{where}: {key.value!r} is given twice."
                    if repeats is None:
                        raise InputError(f"{twice} Keep one.")
                    repeats.add(twice)
                seen.add(key.value)
                characters += len(key.value)
                if key.tag != _MERGE and not re.fullmatch(r"0|-?[1-9][0-9]{0,99}", key.value):
                    key.tag = _TEXT
                pending.append((child, depth + 1))
            for (_, before), (key, child) in pairwise(node.value):
                if child.value == "" and _may_be_one_number(before, key):
                    raise _decimal_comma(before, key, source)
    raise InputError(
        f"{source}: expands to over {MAX_YAML_VALUES:,} values, or {MAX_YAML_CHARACTERS >> 20} MiB "
        "of text. Use fewer aliases."
    )


def _require_short(number: str, where: str) -> str:
    if len(number) > MAX_DIGITS:
        raise InputError(
            f"{where}: the number {number:.12}... has {len(number):,} digits, and we read "
            f"{MAX_DIGITS}. Correct it."
        )
    return number


def _refuse_decimal_commas(items: list[yaml.Node], source: str) -> None:
    """`[0,5, 1]` is ambiguous. `[0,5,1]` and `[1,0,0, 0,1,0]` are not."""
    joined = [_may_be_one_number(*pair) for pair in pairwise(items)]
    if any(joined) and not any(map(all, pairwise(joined))):
        gaps = [after.start_mark.index - before.end_mark.index for before, after in pairwise(items)]
        if max(gaps) > 1:
            first = joined.index(True)
            raise _decimal_comma(items[first], items[first + 1], source)


def _may_be_one_number(before: yaml.Node, after: yaml.Node) -> bool:
    return (
        after.start_mark.index == before.end_mark.index + 1
        and isinstance(before.value, str)
        and isinstance(after.value, str)
        and bool(re.fullmatch(r"[-+]?\d+,\d+", f"{before.value},{after.value}"))
    )


def _decimal_comma(before: yaml.Node, after: yaml.Node, source: str) -> InputError:
    return InputError(
        f"{source}, line {before.start_mark.line + 1}: {before.value},{after.value} may be one "
        "number or two. Use a decimal point, or put a space after the comma."
    )


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, source: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise InputError(f"{source}: {key!r} is given twice. Keep one.")
            mapping[key] = value
        return mapping

    try:
        return json.loads(
            text,
            object_pairs_hook=without_repeats,
            parse_int=lambda n: int(_require_short(n, source)),
        )
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}: not valid JSON ({error.msg}). "
            "Check its commas, brackets and quotes."
        ) from None
    except RecursionError:
        raise InputError(f"{source}: nested too deeply. Is it the right file?") from None
