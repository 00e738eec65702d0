"""The checked data of a model, with the labels that turn positions back into names."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.sample import Sample


@dataclass(frozen=True)
class NewData:
    """Rows to predict for. Only the `complete` ones are in `exog`."""

    exog: FloatArray  # (complete.sum(), len(estimable)), the columns of ``Sample.exog``
    complete: BoolArray  # (m,), False where a value is missing
    certain: FloatArray  # (m,), the outcome (0 or 1) where a separating column fixes it, else NaN
    labels: pd.Index | None  # the caller's index; None if arrays came in

    def spread(self, values: FloatArray, *, is_mean: bool = False) -> FloatArray:
        """One value per row of `exog` -> one per given row, NaN where incomplete.

        Separated rows get their `certain` outcome if `is_mean`, otherwise NaN.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class ModelData:
    """The checked data of a model. A "column" is a position in `names` unless said otherwise."""

    names: list[str]  # every column of the design, estimable or not: ``model.exog_names``
    column_labels: pd.Index  # `names` as an index for results; a DataFrame's own labels, which may be ints
    estimable: IntArray  # sorted; ``sample.exog[:, k]`` is column ``estimable[k]``
    omitted: dict[int, str]  # every other column -> why its row is NaN, as a clause ("is constant")
    terms: dict[str, IntArray]  # formula term -> its columns; for arrays, each column is a term
    outcome_name: str
    event: str | None  # the level coded 1 of a boolean or two-level outcome
    family: Family  # as given, or Binomial for a 0/1 outcome; the one fitted is ``Fit.mean.family``
    formula: str | None
    labelled: bool  # whether pandas (or a formula) came in, so that labels go out
    weighted: bool
    nobs: int
    dropped: dict[str, int]  # cause ("missing values", "zero weight", "separation") -> rows; no zero counts

    @property
    def has_rows(self) -> bool:
        """False after `without_rows`."""
        raise NotImplementedError

    @property
    def sample(self) -> Sample:
        """The rows fitted and the estimable columns. Without rows, a ValueError that names remove_data."""
        raise NotImplementedError

    @property
    def row_labels(self) -> pd.Index:
        """The caller's labels of the rows of `sample`; their positions if arrays came in."""
        raise NotImplementedError

    def columns(self, selection: Any, option: str) -> IntArray:
        """The sorted columns that names, terms or positions pick. Errors name `option`."""
        raise NotImplementedError

    def new_data(self, data: Any) -> NewData:
        """The design of new rows: a frame, dict, single row or array. Works without rows."""
        raise NotImplementedError

    def without_rows(self) -> "ModelData":
        """A copy that holds no row of the user's data."""
        raise NotImplementedError
