"""What a marginal effect changes in the design. Columns are the design's own, estimable or not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Origin:
    """The k `columns` that a variable enters, and their `values` at its reference level."""

    columns: IntArray
    values: FloatArray  # (n, k) or (1, k)


@dataclass(frozen=True)
class Change:
    """The k `columns` that one effect moves, and by how much.

    Without an `origin`, `step` is their derivative in the variable. With one, the effect is the change from
    the origin to the origin plus `step`. The levels of a factor are adjacent and share one `Origin`.
    """

    columns: IntArray
    step: FloatArray  # (n, k) or (1, k)
    origin: Origin | None = None
    per: float = 1.0  # the units of the variable that a change spans, and is divided by
    is_level: bool = False  # not an effect, but the mean at the origin

    @classmethod
    def level(cls, origin: Origin) -> Change:
        """The mean of the outcome at `origin`."""
        return cls(origin.columns[:0], np.empty((1, 0)), origin, is_level=True)


@dataclass(frozen=True)
class Scenario:
    """Changes to average within each group of rows. The effects are ordered by group, then by change."""

    changes: Sequence[Change]
    exog: FloatArray | None = None  # the whole design under ``at``; by default as observed
    groups: IntArray | None = None  # each row's code 0, 1, ..., or -1 for none; by default one group

    @property
    def group_count(self) -> int:
        """How many groups there are. Each has a row."""
        return 1 if self.groups is None else int(self.groups.max()) + 1


@dataclass(frozen=True)
class Treatment:
    """Each row's level, counted from the reference, and the columns of the design at each level."""

    codes: IntArray
    levels: Sequence[Origin]
