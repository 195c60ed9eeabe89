"""The rig's sound card."""

from collections.abc import Iterator

from freemovr_rig.doctor.findings import Finding, Patient


def check_sound(patient: Patient) -> Iterator[Finding]:
    """Opens it as a run would, and plays nothing."""
    settings = patient.rig.sound if patient.rig and not patient.computer else None
    if not settings:
        yield Finding("note", "No rig plays sound on this computer.")
        return
    from freemovr_experiment.sound_card import SoundCard

    card = SoundCard(settings)
    stream = card.open(lambda out, *_: out.fill(0))
    buffer_ms = stream.latency * 1e3
    stream.close()
    yield Finding(
        "ok",
        f"{card.name!r} opens with {settings.channels} channels at {settings.rate_hz} Hz, and a "
        f"buffer of {buffer_ms:.0f} ms. Nothing was played.",
    )
    if card.doubt:
        fix = "Set sound.device to the card, whose name ends as in (hw:1,0). "
        yield Finding("warning", card.doubt, fix + card.choice)
