"""A direction that the user already has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.sample import Sample


@dataclass(frozen=True, eq=False)
class Fixed:
    """Start from given coefficients, such as those of an earlier fit.

    Parameters
    ----------
    direction : array_like, dict or Series
        One number for each of the model's ``exog_names``, at any scale. A dict or Series is matched by
        name: columns that it leaves out get zero, and an entry for the intercept is ignored.
    """

    direction: Any

    def estimate(self, sample: Sample) -> FloatArray:
        """The given direction."""
        if hasattr(self.direction, "keys"):
            raise ValueError("A Fixed direction with names must be passed to the model as the pilot itself.")
        return self.direction

    def on_columns(self, names: Sequence[str], seen: IntArray) -> Fixed:
        """This direction as an array for the positions `seen` among a model's column `names`."""
        if hasattr(self.direction, "keys"):
            return Fixed(self._by_name(names)[seen])
        values = np.asarray(self.direction)
        return Fixed(values[seen]) if values.shape == (len(names),) else self

    def _by_name(self, names: Sequence[str]) -> FloatArray:
        given = {str(name): value for name, value in self.direction.items()}
        if len(given) < len(self.direction):
            raise ValueError("Pilot Fixed names a column more than once.")
        if unknown := sorted(given.keys() - {*names, "Intercept", "const"}):
            raise ValueError(f"Pilot Fixed names {listing(unknown)}, but the columns are {listing(names)}.")
        return np.array([given.get(name, 0.0) for name in names])
