"""Recordings as the first release left them."""

import json


def as_released(folder):
    """Without the list of its files, or any record of what was made from what."""
    for path in folder.glob("**/manifest.json"):
        manifest = json.loads(path.read_text())
        for key in ("contents", "formulas_guarded"):
            manifest.pop(key, None)
        path.write_text(json.dumps(manifest))
    for path in folder.glob("*.inputs.json"):
        path.unlink()
    return folder
