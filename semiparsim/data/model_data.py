"""The checked data of a model, with the labels that turn positions back into names."""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.exceptions import listing, suggestion
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.frames.table import Table
from semiparsim.identification.design import Identification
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
        spread = np.full(len(self.complete), np.nan)
        spread[self.complete] = values
        return np.where(np.isnan(self.certain), spread, self.certain if is_mean else np.nan)


@dataclass(frozen=True)
class Observations:
    """All of a model that holds rows of the user's data."""

    sample: Sample
    exog: FloatArray  # every column, estimable or not
    table: Table  # the caller's variables on the sample's rows


@dataclass(frozen=True)
class ModelData:
    """The checked data of a model. A "column" is a position in `names` unless said otherwise."""

    design: ArrayDesign | FormulaDesign
    identification: Identification
    linear: IntArray  # the columns outside the link
    outcome_name: str
    event: str | None  # the level coded 1 of a boolean or two-level outcome
    family: Family  # as given, or Binomial for a 0/1 outcome; the one fitted is ``Fit.mean.family``
    is_family_given: bool
    formula: str | None
    labelled: bool  # whether pandas (or a formula) came in, so that labels go out
    weighted: bool
    nobs: int
    dropped: dict[str, int]  # cause ("missing values", "zero weight", "separation") -> rows; no zero counts
    observations: Observations | None

    @property
    def names(self) -> list[str]:
        """Every column of the design, estimable or not: ``model.exog_names``."""
        return self.design.names

    @cached_property
    def column_labels(self) -> pd.Index:
        """`names` as an index for results; a DataFrame's own labels, which need not be text."""
        return self.design.labels

    @cached_property
    def terms(self) -> dict[str, IntArray]:
        """The columns of each formula term. For arrays, each column is a term."""
        return self.design.terms

    @property
    def estimable(self) -> IntArray:
        """The sorted columns to fit; ``sample.exog[:, k]`` is column ``estimable[k]``."""
        return self.identification.estimable

    @property
    def omitted(self) -> dict[int, str]:
        """Each column that is not `estimable`, and why its row of the results is NaN."""
        return {j: self.identification.reasons[j].words for j in sorted(self.identification.combinations)}

    @property
    def constant_factors(self) -> list[str]:
        """The formula's factors that have one level, and so no dummies."""
        levels = self.design.levels if isinstance(self.design, FormulaDesign) else {}
        return [factor.name for factor, found in levels.items() if len(found) == 1]

    @property
    def event_name(self) -> str | None:
        """The event of a boolean or two-level outcome, in words."""
        if self.event == "True" and any(sign in self.outcome_name for sign in "<>="):
            return self.outcome_name
        return None if self.event is None else f"{self.outcome_name} = {self.event}"

    @property
    def has_rows(self) -> bool:
        """False after `without_rows`."""
        return self.observations is not None

    @property
    def observed(self) -> Observations:
        """The rows, or an error that says where they went."""
        if self.observations is None:
            raise ValueError(
                "This needs the fitted rows, which remove_data() has deleted. Fit the model again."
            )
        return self.observations

    @property
    def sample(self) -> Sample:
        """The rows fitted and the estimable columns."""
        return self.observed.sample

    @property
    def row_labels(self) -> pd.Index:
        """The caller's labels of the rows of `sample`; their positions if arrays came in."""
        return self.observed.table.rows.labels

    def columns(self, selection: Any, option: str) -> IntArray:
        """The sorted columns that names, terms, positions or a mask pick. Errors name `option`."""
        items = list(selection) if pd.api.types.is_list_like(selection) else [selection]
        if len(items) == len(self.names) and all(isinstance(item, bool | np.bool_) for item in items):
            is_labelled = isinstance(selection, pd.Series) and selection.index.isin(self.column_labels).all()
            return np.flatnonzero(selection[self.column_labels] if is_labelled else items)
        return np.unique([column for item in items for column in self._find(item, option)]).astype(np.intp)

    def mask(self, columns: IntArray) -> BoolArray:
        """Which columns of `sample` are among `columns`."""
        return np.isin(self.estimable, columns)

    def new_data(self, data: Any) -> NewData:
        """The design of new rows: a frame, dict, single row or array. Works without rows."""
        exog, complete, labels = self.design.build(data)
        certain = np.full(len(complete), np.nan)
        certain[complete] = self.identification.certain(exog)
        return NewData(exog[:, self.estimable] if self.omitted else exog, complete, certain, labels)

    def without_rows(self) -> "ModelData":
        """A copy that holds no row of the user's data."""
        self.design.require_no_rows(self.nobs)
        return replace(self, observations=None)

    def for_statsmodels(self) -> Any:
        """The same data in statsmodels' own record, which has no rows if this one has none."""
        from statsmodels.base.data import handle_data

        seen = self.observations
        endog: Any = np.empty(0) if seen is None else seen.sample.endog
        exog: Any = np.empty((0, len(self.names))) if seen is None else seen.exog
        if self.labelled:
            index = None if seen is None else self.row_labels
            endog = pd.Series(endog, index, name=self.outcome_name, copy=False)
            exog = pd.DataFrame(exog, index, self.column_labels, copy=False)
        record = handle_data(endog, exog, missing="none", hasconst=False)
        record.xnames, record.ynames = list(self.names), self.outcome_name
        if self.formula is not None:
            record.formula, record.frame = self.formula, None if seen is None else seen.table.frame
        return record

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def _find(self, item: Any, option: str) -> list[int]:
        if isinstance(item, bool | np.bool_):
            raise ValueError(
                f"A mask for {option} must have one entry for each of the {len(self.names):,} columns."
            )
        if isinstance(item, numbers.Integral) and self.column_labels.dtype.kind not in "iu":
            if -len(self.names) <= int(item) < len(self.names):
                return [int(item) % len(self.names)]
            raise ValueError(f"{option} has the position {item}, but there are {len(self.names):,} columns.")
        name = str(item)
        if name in self._positions:
            return [self._positions[name]]
        if name in self.terms:
            return self.terms[name].tolist()
        if isinstance(self.design, FormulaDesign) and (term := self.design.term_spelt(name)) is not None:
            return self.terms[term].tolist()
        raise ValueError(
            f"{option} names {name!r}, which is not a column or term of the model."
            f"{suggestion(name, [*self.terms, *self.names])} The terms are {listing(self.terms)}."
        )
