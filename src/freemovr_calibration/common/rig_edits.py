"""Edits a user's rig file, and keeps its layout and comments."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from freemovr.errors import InputError
from freemovr.plumbing.textfiles import parse_yaml, read_text, yaml_nodes
from freemovr_calibration.common.outcome import keep_previous, tagged

Keys = dict[str, Any]
"""New values for a section of the rig file. None removes a key; a Path names a result's file."""
Place = tuple[str | int, ...]
"""The keys and list indices that lead to a value, from the top of the file down."""
_REMOVED = object()
_UNTIED = "# This section was written afresh, without the anchors that tied its values.\n"


def save_rig_text(rig_file: Path, text: str, check: Callable[[Path], object] | None = None) -> None:
    """In one move, unless `check` raises for the draft. The old file becomes `*.previous.*`."""
    draft = tagged(rig_file, "draft")
    try:
        windows = b"\r\n" in rig_file.read_bytes().replace(b"\0", b"")  # UTF-16 has the zeros
        draft.write_text(text, encoding="utf-8", newline="\r\n" if windows else "\n")
        if check:
            check(draft)
        shutil.copymode(rig_file, draft)
        keep_previous(rig_file)
        shutil.move(draft, rig_file.resolve())
    finally:
        draft.unlink(missing_ok=True)


def display_values(text: str, displays: Mapping[str, Keys]) -> dict[Place, Any]:
    """For `with_values`, from the new keys of displays by name."""
    return {
        ("displays", index, key): _REMOVED if value is None else value
        for index, entry in enumerate(parse_yaml(text, "The rig file")["displays"])
        for key, value in displays.get(str(entry["name"]), {}).items()
    }


def with_values(text: str, values: Mapping[Place, Any], *, afresh: bool = True) -> str:
    """Sets values, making sections as needed, and changes no other line. None gives `null`.

    Anchors can tie a value to others. Their sections are then written `afresh`, or else refused.
    """
    wanted = parse_yaml(text, "The rig file")
    for place, value in values.items():
        wanted = _changed(wanted, place, value)
    for draft in (text, _untied(text)) if afresh else (text,):
        with suppress(InputError):  # an edit has taken an anchor away
            for place, value in values.items():
                before = parse_yaml(draft, "The rig file")
                if _changed(before, place, value) != before:
                    draft = _edited(draft, yaml_nodes(draft), place, value)
            if parse_yaml(draft, "The rig file") == wanted:
                return draft
    raise InputError("YAML anchors tie its displays")


def save_delays(rig_file: Path, delays_s: Mapping[str, float]) -> None:
    """Changes no other line of the file. An error says what to type instead."""
    text = read_text(rig_file)
    keys = {name: {"delay_s": delay, "delay_measured": True} for name, delay in delays_s.items()}
    try:
        save_rig_text(rig_file, with_values(text, display_values(text, keys), afresh=False))
    except (InputError, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        lines = (f"{name}: `delay_s: {delay_s}`" for name, delay_s in delays_s.items())
        raise InputError(
            f"{rig_file} is left as it was ({why}). Add `delay_measured: true` to each display "
            f"yourself, with {'; '.join(lines)}."
        ) from None


def _changed(data: Any, place: Place, value: Any) -> Any:
    """A copy, which shares nothing on the way to that place with any alias."""
    if not place:
        return value
    key, rest = place[0], place[1:]
    if isinstance(key, int):
        return [*data[:key], _changed(data[key], rest, value), *data[key + 1 :]]
    section = {str(name): item for name, item in (data or {}).items()}
    inner = _changed(section.get(key), rest, value)
    if inner is _REMOVED:
        section.pop(key, None)
    elif inner != section.get(key):
        section[key] = inner
    return section


def _untied(text: str) -> str:
    """Spells out each section that has an anchor or an alias, and says so above it."""
    data, end = parse_yaml(text, "The rig file"), len(text)
    for name, _ in reversed(yaml_nodes(text).value):
        start = name.start_mark.index
        section = re.sub(r"(\n(#.*)?)*\Z", "", text[start:end])  # less the next one's heading
        if re.search(r"[\s\[{][&*]\w", section):
            plain = _block(name.value, data[name.value], "\n")
            text = text[:start] + _UNTIED + plain + text[start + len(section) :]
        end = start
    return text


def _edited(text: str, node: yaml.CollectionNode, place: Place, value: Any) -> str:
    key, rest = place[0], place[1:]
    if isinstance(key, int):
        return _edited(text, node.value[key], rest, value)
    name, inner = {name.value: (name, inner) for name, inner in node.value}.get(key, (None, None))
    if rest and isinstance(inner, yaml.CollectionNode) and inner.value:
        return _edited(text, inner, rest, value)
    if value is _REMOVED:
        return _without(text, node, node.value.index((name, inner))) if name else text
    for deeper in reversed(rest):
        value = {deeper: value}
    entry = f"{_flow(key)}: {_flow(value)}"
    if name:
        return text[: name.start_mark.index] + entry + text[_end(inner) :]
    # After the last value that is no alias, since an alias has the marks of its anchor.
    at = max(_end(inner) for _, inner in node.value)
    if node.flow_style:
        return f"{text[:at]}, {entry}{text[at:]}"
    at, indent = _line_end(text, at), "\n" + " " * node.value[0][0].start_mark.column
    return text[:at] + indent + _block(key, value, indent) + text[at:]


def _without(text: str, node: yaml.CollectionNode, index: int) -> str:
    name, inner = node.value[index]
    if index == 0:
        return text[: name.start_mark.index] + text[node.value[1][0].start_mark.index :]
    if node.flow_style:
        return text[: _end(node.value[index - 1][1])] + text[_end(inner) :]
    return (
        text[: text.rindex("\n", 0, name.start_mark.index)] + text[_line_end(text, _end(inner)) :]
    )


def _line_end(text: str, at: int) -> int:
    """Past any comment."""
    return (text + "\n").index("\n", at)


def _block(key: str, value: Any, indent: str) -> str:
    deeper = indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"{_flow(key)}:" + "".join(f"{deeper}- {_flow(item)}" for item in value)
    if not (isinstance(value, dict) and value):
        return f"{_flow(key)}: {_flow(value)}"
    return f"{_flow(key)}:" + "".join(deeper + _block(*item, deeper) for item in value.items())


def _end(node: yaml.Node) -> int:
    """Of its last value. A block's own end lies past the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node.end_mark.index


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if plain and value.casefold() not in ("true", "false", "null"):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
