"""The saved form of results: built-in Python values only, under a format number.

A pickle of results names one function, `semiparsim.results.restore`. It names no other class or module of
this package, numpy or pandas, so it opens after any of them is upgraded or rearranged.
"""

from typing import Any

import semiparsim
from semiparsim.saving.plain import from_plain, to_plain

# Raise this whenever a saved record or field is renamed, removed or given a new meaning, and convert
# the older formats in `unpack`. A new field with a default needs neither.
FORMAT = 1


def pack(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    """The saved form of the `state` of one `kind` of results."""
    return {"format": FORMAT, "release": semiparsim.__version__, "kind": kind, "state": to_plain(state)}


def unpack(saved: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The kind and state that `pack` was given."""
    if saved["format"] > FORMAT:
        raise ValueError(
            f"These results were saved in format {saved['format']} by semiparsim {saved['release']}. "
            f"This is {semiparsim.__version__}, which reads up to format {FORMAT}; upgrade it to open them."
        )
    return saved["kind"], from_plain(saved["state"])
