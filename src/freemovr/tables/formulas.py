"""Keeps a user's text from being run when a spreadsheet opens a table."""

import re
from typing import Any

_FORMULA = re.compile(r"""'*(?![-+][\d.]+\Z)([=@\t\r\n]|[-+][-+\s]*[\w(=@$.{"'])""")
"""How such text begins, after any apostrophes. Numbers and the genotype `+/+` do not."""


def guarded(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gains an apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguarded(text: str) -> str:
    """Exactly undoes `guarded`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
