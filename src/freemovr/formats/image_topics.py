"""Decides which of a bag's image topics belongs to which camera."""

from collections.abc import Collection, Mapping, Sequence

from freemovr.errors import InputError
from freemovr.formats.detections import ros_safe

_RAW, _COMPRESSED, _UNNAMED = "image_raw", "/compressed", "camera"
_REMEDY = "give --rig, with each camera's `topic` under cameras.devices"


def topics_by_camera(
    counts: Mapping[str, int],
    calibrated: Sequence[str],
    stated: Mapping[str, str],
    source: str,
    notes: list[str],
) -> dict[str, str]:
    """`counts` is of each topic's images, and `stated` the topics that a rig gives its cameras.

    Without a calibration, the topics name the cameras. `notes` is told of every topic left out.
    """
    streams: dict[str, str] = {}
    for topic in sorted(filter(counts.get, counts), key=lambda t: (t.endswith(_COMPRESSED), t)):
        streams.setdefault(_stream(topic), topic)
    found = {name: streams[_stream(t)] for name, t in stated.items() if _stream(t) in streams}
    spaces = {
        topic: stream.split("/")[:-1]
        for stream, topic in streams.items()
        if stream.split("/")[-1] == _RAW
    }
    spare = {ros_safe(name): name for name in calibrated if name not in found}
    free = [topic for topic in spaces if topic not in found.values()]
    names = {topic: _names(topic, spaces) for topic in free}
    # An exact last part outranks a part that merely tells two topics apart.
    for _, topic, name in sorted((n, t, name) for t in free for n, name in enumerate(names[t])):
        camera = (name if name in calibrated else spare.get(ros_safe(name))) if calibrated else name
        if camera and camera not in found and topic not in found.values():
            found[camera] = topic
    if not found and len(calibrated) == 1 and list(spaces.values()) == [[]]:
        found[calibrated[0]] = free[0]
    if not found:
        whose = f"a camera in the calibration ({', '.join(calibrated)})" if calibrated else "one"
        raise InputError(
            f"{source}: its image topics ({', '.join(counts):.500}) are not CAMERA/{_RAW} for "
            f"{whose}. Give the calibration of these cameras, or {_REMEDY}."
        )
    for topic in sorted(counts.keys() - found.values()):
        notes.append(f"Left out {topic}: {_why_not(topic, counts, found.values(), spaces)}.")
    return dict(sorted(found.items(), key=lambda pair: pair[1]))


def _stream(topic: str) -> str:
    return topic.removesuffix(_COMPRESSED).strip("/")


def _names(topic: str, spaces: Mapping[str, list[str]]) -> list[str]:
    """The runs of its namespace's parts that no other topic shares, those at the end first."""
    own, others = spaces[topic], [space for other, space in spaces.items() if other != topic]
    if not own:
        return [_UNNAMED] * all(space[-1:] != [_UNNAMED] for space in others)
    ends = [own[n:] for n in reversed(range(len(own)))]
    runs = [end for end in ends if all(space[-len(end) :] != end for space in others)] or [own]
    if own[:-1] == ["cameras"]:  # where a rig's cameras publish by default
        runs.insert(0, own[-1:])
    runs += [[part] for part in own[:-1] if all(part not in space for space in others)]
    return ["_".join(run) for run in runs]


def _why_not(
    topic: str, counts: Mapping[str, int], used: Collection[str], raw: Collection[str]
) -> str:
    if not counts[topic]:
        return "it holds no images"
    if twin := next((each for each in used if _stream(each) == _stream(topic)), None):
        return f"its camera is read from {twin}"
    cause = "it is not named after a calibrated camera" if topic in raw else f"it is no {_RAW}"
    return f"{cause}. To use it, {_REMEDY}"
