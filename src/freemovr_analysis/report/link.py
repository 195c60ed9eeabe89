"""The report's section on linked rigs."""

from freemovr.tables.link_tables import LINK_TIMING, LINKED_RECORDINGS, PARTNERS_SHOWN
from freemovr_analysis.report.blocks import Grid, Section, Text
from freemovr_analysis.study import Study

_COLUMNS = {
    "delay_ms": "Delay, median (ms)",
    "longest_delay_ms": "Longest (ms)",
    "age_ms": "Exposure there to display here, mean (ms)",
    "offset_ms": "Clock offset, median (ms)",
    "uncertainty_ms": "Its bound, median (ms)",
}


def link(study: Study) -> Section:
    section, recording = Section("Linked rigs"), study.recording
    if not (plan := recording.manifest.get("plan", {}).get("link")):
        return section
    timing, named = recording[LINK_TIMING], recording[LINKED_RECORDINGS]
    others = [name for name in sorted(plan["rigs"]) if name != plan["name"]]
    ages_s, frames = dict.fromkeys(others, 0.0), dict.fromkeys(others, 0)
    for chunk in recording.chunks(PARTNERS_SHOWN, ["name", "source", "target_s", "known_s"]):
        for name in others:
            live = chunk[(chunk.source == "live") & (chunk.name == name)]
            ages_s[name] += float((live.target_s - live.known_s).sum())
            frames[name] += len(live)
    figures, rows = {}, []
    for name in others:
        own = timing[timing.partner == name]
        if own.empty:
            section.alerts.append(f"The linked rig {name} was never heard.")
        age_s = ages_s[name] / frames[name] if frames[name] else float("nan")
        values_s = (own.delay_s.median(), own.longest_delay_s.max(), age_s)
        values_ms = [
            1e3 * v for v in (*values_s, own.offset_s.median(), own.uncertainty_s.median())
        ]
        theirs = list(dict.fromkeys(named.recording[named.partner == name]))
        figures[name] = {"recordings": theirs, **dict(zip(_COLUMNS, values_ms, strict=True))}
        rows.append((name, ", ".join(theirs), *values_ms))
    note = "The delay is modelled." if study.simulated else "The delay is taken as equal both ways."
    section.blocks += [
        Text(f"This is rig {plan['name']}. Trials have the same numbers on every rig."),
        Grid("The link", ("Rig", "Recording", *_COLUMNS.values()), rows, note),
    ]
    section.summary = {"link": figures}
    return section
