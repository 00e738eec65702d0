"""The checked data of a model, with the labels that turn positions back into names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.counts import RowCounts
from semiparsim.data.offsets import Offsets, Summands, read_offsets
from semiparsim.data.outcome import Outcome
from semiparsim.data.panel import FixedEffect, factors_of
from semiparsim.data.regressors import Regressors
from semiparsim.data.stages import Stages
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.inputs import Inputs
from semiparsim.formula.design import FormulaDesign, require_no_rows
from semiparsim.frames.containers import detached, is_table
from semiparsim.frames.convert import read_only
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.identification.design import Identification
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.family import Family
from semiparsim.losses.ordered import loss_of
from semiparsim.sample import Sample
from semiparsim.stats.absorption import Factors


@dataclass(frozen=True)
class NewData:
    """Rows to predict for. Only the `complete` ones are in `exog`."""

    exog: FloatArray  # every column of the design
    complete: BoolArray  # (m,), False where a value is missing, or a level has no fixed effect
    certain: FloatArray  # (m,), the outcome (0 or 1) where a separating column fixes it, else NaN
    labels: pd.Index | None  # the caller's index; None if arrays came in
    baseline: Baseline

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
    option_columns: frozenset[str] = frozenset()  # those of options, in a saved fit also the clusters'
    offsets: Summands = field(default_factory=dict)
    factors: Factors | None = None  # of the absorbed effects
    random_units: IntArray | None = None  # the levels of the finest effect that is not absorbed
    first_rows: IntArray | None = None  # each row's place among those of the first stages; -1 for none

    @property
    def baseline(self) -> Baseline:
        """The offset and the absorbed effects."""
        return Baseline(np.sum(list(self.offsets.values()), axis=0) if self.offsets else None, self.factors)


@dataclass(frozen=True)
class ModelData:
    """The checked data of a model. A "column" is a position in `names` unless said otherwise."""

    outcome: Outcome
    regressors: Regressors
    identification: Identification
    counts: RowCounts
    labelled: bool  # whether pandas (or a formula) came in, so that labels go out
    observations: Observations | None
    offsets: Offsets = field(default_factory=Offsets)
    fixed_effects: list[FixedEffect] = field(default_factory=list)
    stages: Stages | None = None

    @property
    def names(self) -> list[str]:
        """Every column of the design, estimable or not: ``model.exog_names``."""
        return self.regressors.design.names

    @property
    def nobs(self) -> int:
        """The number of rows fitted."""
        return self.counts.nobs

    @property
    def estimable(self) -> IntArray:
        """The sorted columns to fit; ``sample.exog[:, k]`` is column ``estimable[k]``."""
        return self.identification.estimable

    @property
    def omitted(self) -> dict[int, str]:
        """Each column that is not `estimable`, and why its row of the results is NaN."""
        return {j: self.identification.reasons[j].words for j in sorted(self.identification.combinations)}

    @property
    def absorbed(self) -> list[FixedEffect]:
        """The fixed effects that are outside the link. The others are correlated random effects."""
        return [effect for effect in self.fixed_effects if effect.means is None]

    @property
    def variables(self) -> set[str]:
        """The names of the data that predictions read."""
        labels = (each.variables.values() for effect in self.fixed_effects for each in effect.expressions)
        return self.regressors.variables.union(self.offsets.variables, *labels)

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

    def inputs(self, family: Family, covariance: Covariance) -> Inputs:
        """What the estimators fit."""
        sample, (usable, linear, discrete) = self.sample, np.zeros((3, len(self.names)), dtype=bool)
        usable[self.estimable], linear[self.regressors.linear], discrete[self.estimable] = (
            True,
            True,
            sample.discrete,
        )
        return Inputs(
            sample.endog,
            self.observed.exog,
            sample.weights,
            family,
            covariance,
            usable,
            linear & usable,
            discrete,
            self.regressors.kin(),
            self.identification.may_separate,
            self.observed.baseline,
            controls=self.regressors.controls,
        )

    def new_data(self, data: Any, **offsets: Any) -> NewData:
        """The design of new rows: a frame, dict, single row or array. Works without rows."""
        if isinstance(data, Mapping) and self.regressors.variables.issubset(map(str, data)):
            # The unused entries have no say in what the rows are.
            used = self.variables | {spec for spec in offsets.values() if isinstance(spec, str)}
            data = {name: value for name, value in data.items() if str(name) in used}
        exog, built, labels = self.regressors.design.build(data)
        if isinstance(self.regressors.design, FormulaDesign) or is_table(data):
            table = Table.of(data)
        else:
            table = Table(pd.DataFrame(), {}, Rows.of(labels, len(built)))
        table = table.with_index_levels(self.variables)
        summands = self.offsets.on_new_rows(table, offsets, self.outcome.family)
        offset = sum(summands.values(), np.zeros(len(built)))
        complete, certain, codes = built & ~np.isnan(offset), np.full(len(built), np.nan), []
        for effect in self.fixed_effects:
            own = effect.codes(table)
            complete &= (own >= 0) & effect.is_fitted[own]
            certain = np.where(np.isnan(certain) & (own >= 0), effect.certain[own], certain)
            if effect.means is None:
                codes.append(own)
            else:
                exog[:, effect.columns] = effect.means[own[built]]
        exog = exog if complete.all() else exog[complete[built]]
        certain[complete] = self.identification.certain(exog)
        baseline = Baseline(offset, factors_of(self.absorbed, codes))
        return NewData(exog, complete, certain, labels, baseline.take(complete))

    def fitted_data(self, **offsets: Any) -> NewData:
        """The fitted rows, with any of their `offsets` replaced."""
        seen = self.observed
        summands = seen.offsets | read_offsets(offsets, seen.table, self.outcome.family)
        complete = ~np.isnan(sum(summands.values(), np.zeros(self.nobs)))
        exog, baseline = seen.exog, replace(seen, offsets=summands).baseline
        if not complete.all():
            exog, baseline = exog[complete], baseline.take(complete)
        labels = self.row_labels if self.labelled else None
        return NewData(exog, complete, np.full(self.nobs, np.nan), labels, baseline)

    def pilot_sample(self) -> Sample:
        """`sample`, with the offset and the fixed effects taken out, since a pilot knows nothing of them."""
        sample, baseline = self.sample, self.observed.baseline
        if baseline.offset is None and baseline.factors is None:
            return sample
        endog = baseline.net_outcome(loss_of(sample.endog, sample.weights, self.outcome.family))
        return replace(
            sample, endog=read_only(endog), exog=read_only(baseline.within(sample.exog, sample.weights))
        )

    def without_rows(self) -> ModelData:
        """A copy that holds no row of the user's data."""
        self.regressors.design.require_no_rows(self.nobs)
        if self.offsets.design is not None:
            self.offsets.design.require_no_rows(self.nobs)
        require_no_rows((each for effect in self.fixed_effects for each in effect.expressions), self.nobs)
        stages = self.stages and replace(
            self.stages, first=[each.without_rows() for each in self.stages.first]
        )
        return replace(self, observations=None, stages=stages)

    def for_saving(self, clusters: frozenset[str]) -> ModelData:
        """A copy that holds only the fitted rows of the variables in use, with the columns of `clusters`."""
        if (seen := self.observations) is None:
            return self
        named = seen.option_columns | clusters
        # Code such as g.cat.codes counts the categories that no row has.
        reads_codes = ".cat" in (self.regressors.formula or "")
        table = seen.table.trimmed({*self.variables, *named, self.outcome.name}, reads_codes)
        return replace(self, observations=replace(seen, table=table, option_columns=named))

    def for_statsmodels(self) -> Any:
        """The same data in statsmodels' own record, which has no rows if this one has none."""
        from statsmodels.base.data import handle_data

        seen = self.observations
        endog: Any = np.empty(0) if seen is None else seen.sample.endog
        exog: Any = np.empty((0, len(self.names))) if seen is None else seen.exog
        if self.labelled:
            index = None if seen is None else self.row_labels
            endog = pd.Series(endog, index, name=self.outcome.name, copy=False)
            exog = pd.DataFrame(exog, index, self.regressors.labels, copy=False)
        record = handle_data(endog, exog, missing="none", hasconst=False)
        record.xnames, record.ynames = list(self.names), self.outcome.name
        if (formula := self.regressors.formula) is not None:
            record.formula, record.frame = formula, None if seen is None else detached(seen.table.frame)
        return record
