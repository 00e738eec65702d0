"""Checks on text columns, so that a badly read file never becomes a set of dummies."""

import re
from collections.abc import Sequence
from typing import Any

from semiparsim.exceptions import listing

# Digits with the signs, separators and units that spreadsheets add.
_NUMBER = re.compile(r"""[\s'"=($€£¥+\u2212-]*[.,]?\d[\d\s.,'\u2019_]*([eE][+-]?\d+)?[\s"%)$€£¥-]*""")
_MISSING_MARKS = {
    "",
    ".",
    "..",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "#n/a",
}
_INVISIBLE = re.compile(r"[\s\x00-\x1f\u200b\ufeff]+")
_BLANKS = {"", "."}
_MANY_LEVELS = 20


def refuse_numbers_as_text(name: str, levels: Sequence[Any]) -> None:
    """Raise if at least half of a text column's distinct values are numbers."""
    words = [level for level in levels if not _is_number(level)]
    if len(words) == len(levels) or 2 * sum(not _is_mark(word) for word in words) > len(levels):
        return
    odd = words or [level for level in levels if not str(level).lstrip("-").replace(".", "", 1).isdigit()]
    raise ValueError(
        f"Column {name!r} holds numbers as text, such as {listing((odd or levels)[:3])}. Convert it with "
        "pandas.to_numeric, or read the file with thousands=, decimal= or na_values=. "
        f"If the values are labels, write C({name}) in a formula."
    )


def check_levels(name: str, levels: Sequence[Any], n_rows: int, *, is_category: bool) -> None:
    """Raise if the levels of a column that the formula does not wrap in ``C()`` look unintended."""
    if not any(isinstance(level, str) for level in levels):
        return
    if not is_category or len(levels) > _MANY_LEVELS:
        refuse_numbers_as_text(name, levels)
    if is_category:
        return
    if blank := [level for level in levels if str(level).strip() in _BLANKS]:
        raise ValueError(
            f"Column {name!r} has the level {listing(blank)}. If that marks a missing value, replace it by "
            f"NaN; if it is a real level, write C({name}) in a formula."
        )
    if len(levels) > max(_MANY_LEVELS, n_rows / 2):
        raise ValueError(
            f"Column {name!r} has {len(levels):,} distinct text values in {n_rows:,} rows, "
            f"like an identifier. Leave it out, or write C({name}) in a formula to get a dummy for each."
        )


def check_spelling(name: str, levels: Sequence[Any]) -> None:
    """Raise if levels differ only by spaces, or if numeric codes are mixed with marks for missing values."""
    texts = [level for level in levels if isinstance(level, str)]
    seen: dict[str, str] = {}
    for text in texts:
        if (twin := seen.setdefault(_INVISIBLE.sub(" ", text).strip(), text)) != text:
            raise ValueError(
                f"Column {name!r} has the levels {twin!r} and {text!r}, which differ only by spaces. "
                "Clean it with .str.strip() or .replace()."
            )
    marks = [text for text in texts if _is_mark(text)]
    if 0 < len(marks) < len(levels) and all(_is_mark(level) or _is_number(level) for level in levels):
        raise ValueError(
            f"Column {name!r} holds numbers as text, mixed with {listing(marks)}. If that marks a missing "
            "value, read the file with na_values=, or convert the column with pandas.to_numeric."
        )


def _is_number(level: Any) -> bool:
    return _NUMBER.fullmatch(str(level)) is not None


def _is_mark(level: Any) -> bool:
    return str(level).strip().lower() in _MISSING_MARKS
