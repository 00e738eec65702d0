"""The checked data of a model, with the labels that turn positions back into names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.frames.selector import Selector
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
    option_columns: frozenset[str] = frozenset()  # the weights' column, and in a saved fit the clusters'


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
    gaps: dict[str, int] = field(default_factory=dict)  # column -> the dropped rows that lack it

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
        return np.sort(self._selector.pick(selection, option))

    def mask(self, columns: IntArray) -> BoolArray:
        """Which columns of `sample` are among `columns`."""
        return np.isin(self.estimable, columns)

    def new_data(self, data: Any) -> NewData:
        """The design of new rows: a frame, dict, single row or array. Works without rows."""
        if isinstance(data, Mapping) and (used := self._variables).issubset(map(str, data)):
            data = {name: value for name, value in data.items() if str(name) in used}
        exog, complete, labels = self.design.build(data)
        certain = np.full(len(complete), np.nan)
        certain[complete] = self.identification.certain(exog)
        return NewData(exog[:, self.estimable] if self.omitted else exog, complete, certain, labels)

    def without_rows(self) -> "ModelData":
        """A copy that holds no row of the user's data."""
        self.design.require_no_rows(self.nobs)
        return replace(self, observations=None)

    def for_saving(self, clusters: frozenset[str]) -> "ModelData":
        """A copy that holds only the fitted rows of the variables in use, with the columns of `clusters`."""
        if (seen := self.observations) is None:
            return self
        named = seen.option_columns | clusters
        # Code such as g.cat.codes counts the categories that no row has.
        table = seen.table.trimmed(
            {*self._variables, *named, self.outcome_name}, ".cat" in (self.formula or "")
        )
        return replace(self, observations=replace(seen, table=table, option_columns=named))

    @property
    def dropped_note(self) -> str:
        """How many rows were dropped for each cause, with the columns that lack the most."""
        return describe_dropped(self.dropped, self.gaps)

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

    @property
    def _variables(self) -> set[str]:
        return self.design.variables if isinstance(self.design, FormulaDesign) else set(self.names)

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self.names, self.column_labels, self.terms)


def describe_dropped(dropped: Mapping[str, int], gaps: Mapping[str, int], limit: int = 5) -> str:
    """How many rows were dropped for each cause, with the columns that lack the most."""
    worst = sorted(gaps, key=gaps.__getitem__, reverse=True)
    columns = ", ".join(f"{name!r} lacks {gaps[name]:,}" for name in worst[:limit])
    columns += f", and {len(worst) - limit:,} more columns" * (len(worst) > limit)
    details = {"missing values": f" ({columns})"} if gaps else {}
    return ", ".join(
        f"{count:,} for {cause}{details.get(cause, '')}" for cause, count in dropped.items() if count
    )
