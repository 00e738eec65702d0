"""How many rows a model fits, and why it left out the others."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

MISSING, ZERO_WEIGHT, SEPARATION = "missing values", "zero weight", "separation"
_NAMED_COLUMNS = 5


@dataclass(frozen=True)
class RowCounts:
    """Counts among the subset's rows. They hold no row of the data."""

    nobs: int
    weighted: bool
    dropped: dict[str, int] = field(default_factory=dict)  # cause -> rows; no zero counts
    gaps: dict[str, int] = field(default_factory=dict)  # column -> rows that lack it; a row may count twice

    def dropping(self, cause: str, count: int, gaps: Mapping[str, int] | None = None) -> RowCounts:
        """The counts after `count` more rows are left out, of which each column in `gaps` lacks so many."""
        dropped, lacking = Counter(self.dropped), Counter(self.gaps)
        dropped[cause] += int(count)
        lacking.update({name: int(rows) for name, rows in (gaps or {}).items()})
        return replace(self, nobs=self.nobs - int(count), dropped=dict(+dropped), gaps=dict(+lacking))

    @property
    def is_mostly_missing(self) -> bool:
        """Whether more rows have a missing value than are complete."""
        return self.dropped.get(MISSING, 0) > self.nobs + sum(
            rows for cause, rows in self.dropped.items() if cause not in (MISSING, ZERO_WEIGHT)
        )

    @property
    def causes(self) -> str:
        """How many rows were dropped for each cause, with the columns that lack the most."""
        worst = Counter(self.gaps).most_common(_NAMED_COLUMNS)
        columns = [f"{name!r} lacks {rows:,}" for name, rows in worst]
        if others := len(self.gaps) - len(worst):
            columns.append(f"and {others:,} more")
        details = {MISSING: f" ({', '.join(columns)})"} if columns else {}
        return ", ".join(
            f"{rows:,} for {cause}{details.get(cause, '')}" for cause, rows in sorted(self.dropped.items())
        )
