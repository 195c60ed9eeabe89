"""The section on events within trials: how many of each, and whether they reached the screens."""

from freemovr.tables.trial_tables import TRIAL_EVENTS
from freemovr_analysis.report.blocks import Grid, Section, counted
from freemovr_analysis.study import Study


def triggers(study: Study) -> Section:
    events, section = study.recording[TRIAL_EVENTS], Section("Triggers")
    if not len(events):
        return section
    delays_ms = 1e3 * (events.display_s - events.time_s)
    groups = delays_ms.groupby([events.name, events.condition, events.treatment])
    rows = [(*names, len(ms), ms.median(), ms.max()) for names, ms in groups]
    header = ("Trigger", "Condition", "Treatment", "Events", "Median delay (ms)", "Longest (ms)")
    section.blocks.append(Grid("", header, rows, "The delay is from firing to the first screen."))
    if unseen := int(events.last_display_s.isna().sum()):
        section.alerts.append(
            f"{counted(unseen, 'event')} did not reach every screen within the trial. Their "
            f"last_display_s in {TRIAL_EVENTS.file} is NaN."
        )
    section.summary = {"trial_events": len(events)}
    return section
