"""Checks on labels, so that a badly read file never becomes a set of dummies or clusters."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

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
_WHOLE_NUMBER = re.compile(r"\+?0*(-?\d+?)(\.0*)?")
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
    if not is_category and all(type(level) is int for level in levels):
        raise ValueError(
            f"Column {name!r} holds integers too long for 64 bits. If they are amounts, convert it with "
            f".astype(float); if they are labels, write C({name}) in a formula."
        )
    if not any(isinstance(level, str) for level in levels):
        return
    if not is_category or len(levels) > _MANY_LEVELS:
        refuse_numbers_as_text(name, levels)
    if is_category:
        return
    if blank := [level for level in levels if is_blank(level)]:
        raise ValueError(
            f"Column {name!r} has the level {listing(blank)}. If that marks a missing value, replace it by "
            f"NaN; if it is a real level, write C({name}) in a formula."
        )
    if len(levels) > max(_MANY_LEVELS, n_rows / 2):
        raise ValueError(
            f"Column {name!r} has {len(levels):,} distinct text values in {n_rows:,} rows, "
            f"like an identifier. Leave it out, or write C({name}) in a formula to get a dummy for each."
        )


def check_spelling(name: str, levels: Sequence[Any], *, insists: bool = False) -> None:
    """Raise if two levels look like one, or if numeric codes are mixed with marks for missing values.

    A caller who `insists` may have texts that differ only by letter case or by leading zeros.
    """
    texts = [level for level in levels if isinstance(level, str)]
    seen: dict[str, Any] = {}
    for level in levels if texts else ():
        key = _printed(level) if insists and len(texts) == len(levels) else _folded(level)
        if (twin := seen.setdefault(key, level)) is not level:
            raise ValueError(
                f"Column {name!r} has the levels {twin!r} and {level!r}, {_twin_advice(twin, level)}"
            )
    marks = [text for text in texts if _is_mark(text)]
    if 0 < len(marks) < len(levels) and all(_is_mark(level) or _is_number(level) for level in levels):
        raise ValueError(
            f"Column {name!r} holds numbers as text, mixed with {listing(marks)}. If that marks a missing "
            "value, read the file with na_values=, or convert the column with pandas.to_numeric."
        )


def check_exact(name: str, levels: Sequence[Any], dtype: Any) -> None:
    """Raise if labels came as floats of a `dtype` that cannot hold every integer of their size."""
    dtype = getattr(dtype, "numpy_dtype", dtype)
    precision = np.finfo(dtype if dtype == np.float32 else np.float64)
    limit = 2.0 ** (precision.nmant + 1)
    if rounded := [level for level in levels if isinstance(level, float) and limit <= abs(level) < np.inf]:
        raise ValueError(
            f"Column {name!r} holds labels as {precision.dtype}, such as {rounded[0]:.0f}. That is too large "
            "to be exact, so different ids may have merged. Read the column as integers (dtype='Int64') or "
            "as text."
        )


def is_blank(level: Any) -> bool:
    """Whether `level` is how Stata and spreadsheets write a missing label."""
    return isinstance(level, str) and _printed(level) in _BLANKS


def _printed(level: Any) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub(" ", str(level)).strip())


def _folded(level: Any) -> str:
    text = _printed(level).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def _twin_advice(one: Any, two: Any) -> str:
    if not (isinstance(one, str) and isinstance(two, str)):
        return "of which only one is text. Give it one type, with pandas.to_numeric or .astype(str)."
    if _printed(one) == _printed(two):
        return (
            "which differ only by spaces or by how an accent is stored. Clean it with .str.strip(), "
            ".str.normalize('NFC') or .replace()."
        )
    return (
        "which look like one level spelt in two ways. Clean it with .str.lower() or pandas.to_numeric. If "
        "they do differ, wrap it in C() in a formula, or pass the codes from pandas.factorize as groups."
    )


def _is_number(level: Any) -> bool:
    return _NUMBER.fullmatch(str(level)) is not None


def _is_mark(level: Any) -> bool:
    return str(level).strip().lower() in _MISSING_MARKS
