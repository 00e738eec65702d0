"""The package's errors and warnings. Filter all the warnings through `SemiparsimWarning`."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few of `items`, quoted, for a message."""
    quoted = [repr(str(item)) for item in items]
    more = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more


def listing_by_cause(causes: Mapping[str, str], limit: int = 5) -> str:
    """Names, grouped under each of the first few causes, for a message."""
    names: dict[str, list[str]] = {}
    for name, cause in causes.items():
        names.setdefault(cause, []).append(name)
    groups = list(names.items())
    clauses = [f"{listing(members)} ({cause})" for cause, members in groups[:limit]]
    rest = [name for _, members in groups[limit:] for name in members]
    return "; ".join(clauses + [f"also {listing(rest)}"] * bool(rest))


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or nothing."""
    folded = {name.strip().lower(): name for name in known}
    nearest = difflib.get_close_matches(str(word).lower(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not one of `choices`, and list them."""
    if not isinstance(value, str) or value not in choices:
        valid = listing(choices, len(choices))
        raise ValueError(f"Unknown {option} {value!r}; choose from {valid}.{suggestion(value, choices)}")


class ColumnError(ValueError):
    """A fault in some columns, raised by code that knows only their positions.

    Parameters
    ----------
    columns : iterable of int
        Positions in the ``exog`` that the raising code was given.
    message : str
        What is wrong with them. It is shown after the columns and a colon.
    """

    def __init__(self, columns: Iterable[int], message: str) -> None:
        self.columns = [int(column) for column in columns]
        self.message = message
        super().__init__(self.columns, message)

    def __str__(self) -> str:
        return f"Columns at positions {self.columns}: {self.message}"

    def named(self, names: Sequence[str]) -> ValueError:
        """The same error in the user's terms."""
        noun = "Column" if len(self.columns) == 1 else "Columns"
        return ValueError(f"{noun} {listing(names[j] for j in self.columns)}: {self.message}")


class SeparationError(ValueError):
    """Columns predict the outcome perfectly in so many rows that nothing is left to estimate."""


class SizeLimitError(MemoryError, ValueError):
    """A call was refused before it started, because it would pass the memory limit."""


class SemiparsimWarning(UserWarning):
    """Base class of the package's warnings."""


class MissingDataWarning(SemiparsimWarning):
    """Most rows were dropped because they have missing values."""


class AliasedColumnWarning(SemiparsimWarning):
    """A column is constant or repeats others, so its row of the results is NaN."""


class IdentificationWarning(SemiparsimWarning):
    """The data do not identify a coefficient, or give it no standard error."""


class SeparationWarning(IdentificationWarning):
    """A column predicts a binary or zero outcome perfectly, so its coefficient is infinite."""


class ExtrapolationWarning(SemiparsimWarning):
    """A prediction is for a row far outside the fitted data."""


class ConvergenceWarning(SemiparsimWarning):
    """An iteration stopped at its limit."""
