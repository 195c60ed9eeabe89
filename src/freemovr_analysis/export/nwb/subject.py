"""Puts what was said of the subject into NWB's fields. What was not said is never guessed.

Facts without a field go in the description. An age in dpf or hpf counts from fertilisation, which
NWB calls gestational.
"""

import re
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from pynwb.file import Subject

from freemovr.errors import InputError

UNKNOWN_AGE, UNKNOWN_SEX = "P0D/", "U"
_AGE_FORMATS = {"h": "PT{}H", "d": "P{}D", "w": "P{}W", "mo": "P{}M", "y": "P{}Y"}
_AGE_WORDS = r"(h)(?:ours?|pf)?|(d)(?:ays?|pf)?|(w)(?:eeks?|pf)?|(mo)(?:nths?)?|(y)(?:ears?)?"
_N = r"\d+(?:\.\d+)?"
_ISO_AGE = rf"P(?=.)(?:{_N}Y)?(?:{_N}M)?(?:{_N}W)?(?:{_N}D)?(?:T(?=.)(?:{_N}H)?(?:{_N}M)?)?"
_SEX_WORDS = ("male", "female", "unknown", "other")
_SEXES = {said: word[0].upper() for word in _SEX_WORDS for said in (word, word[0])}
_SEXES |= {"xx": "XX", "xo": "XO"}  # of C. elegans


def subject_of(facts: Mapping[str, str], start: datetime, unnamed: str, kind: str) -> Subject:
    """`unnamed` is the id of a subject that has none."""
    said = dict(facts)
    fields: dict[str, Any] = {key: said.pop(key, None) for key in ("species", "genotype", "strain")}
    name = said.pop("subject_id", None) or said.pop("id", unnamed)
    if (sex := said.pop("sex", UNKNOWN_SEX)).lower() not in _SEXES:
        raise InputError(f"NWB has no sex {sex!r}. Pass --subject sex=F, M, U or O.")
    if born := said.pop("date_of_birth", None):
        fields["date_of_birth"] = _birthday(born, start)
    if age := said.pop("age", None):
        fields["age"] = _iso_age(age)
        if "pf" in age.lower():
            fields["age__reference"], said["age"] = "gestational", f"{age}, from fertilisation"
    elif not born:
        fields["age"] = UNKNOWN_AGE
    for key in ("weight_g", "weight_mg", "weight_kg", "weight"):
        if key in said and (weight := _weight(said[key] + key[len("weight_") :])):
            fields["weight"] = weight
            del said[key]
            break
    return Subject(
        subject_id=name.replace("/", "-"),
        sex=_SEXES[sex.lower()],
        description="; ".join([kind, *(f"{key}: {value}" for key, value in said.items())]),
        **fields,
    )


def _weight(text: str) -> str | None:
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d\d?)?)\s*([kmu]?g)", text.lower())
    return f"{Decimal(found[1]):f} {found[2]}" if found else None


def _birthday(text: str, start: datetime) -> datetime:
    try:
        born = datetime.combine(date.fromisoformat(text), time(), start.tzinfo)
    except ValueError:
        raise InputError(
            f"The date of birth {text!r} is not clear. Pass --subject date_of_birth=2026-10-31."
        ) from None
    if (born - start).days > 0:
        raise InputError(
            f"The date of birth {text} is after the recording, of {start:%F}. Correct it with "
            "--subject date_of_birth=DATE."
        )
    return born


def _iso_age(text: str) -> str:
    if re.fullmatch(rf"{_ISO_AGE}(/({_ISO_AGE})?)?", text):
        return text
    found = re.fullmatch(
        rf"({_N})(?:\s*(?:-|to)\s*({_N}))?\s*(?:{_AGE_WORDS})(?: old)?", text.lower()
    )
    if not found:
        raise InputError(
            f"The subject's age {text!r} is not clear. Pass it with its unit, as in "
            '--subject "age=3 days" or --subject age=P3D.'
        )
    least, most, *units = found.groups()
    form = _AGE_FORMATS[next(filter(None, units))]
    return "/".join(form.format(value) for value in (least, most) if value)
