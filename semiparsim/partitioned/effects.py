"""Marginal effects over all partitions: one pass gives their values, their gradients and their errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData
from semiparsim.data.changes import EffectPlan
from semiparsim.data.model_data import Observations
from semiparsim.effects.average import AverageEffects
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.inputs import Inputs, MeanFunction
from semiparsim.fitting.local import Functions
from semiparsim.fitting.long.passes import Spread
from semiparsim.fitting.long.source import Sums
from semiparsim.fitting.long.summed import SummedLocal
from semiparsim.identification.aliasing import MAX_DISCRETE_VALUES
from semiparsim.inference.influence import Estimate
from semiparsim.partitioned.source import OnDask, Parts
from semiparsim.sample import Sample

Planner = Callable[[ModelData], EffectPlan]


@dataclass(frozen=True)
class AllRows:
    """Stands in for the sample's `RowState`, so that effects planned there are averaged over all rows."""

    inputs: Inputs
    data: ModelData
    local: SummedLocal
    source: OnDask
    planner: Planner

    def estimate(self, quantities: AverageEffects) -> Estimate:
        """With weights w and effects e, the rows' sampling errors are ``w (e - mean) / sum(w)``."""
        local, sample, plan = self.local, self.data.sample, self.planner(self.data)
        mean = replace(local.mean, offset_center=local.point.offset_center)
        guess = quantities.of(mean, self.inputs).values
        none = replace(sample, endog=np.zeros(0), exog=np.zeros((0, 0)), weights=np.zeros(0))
        known = plan.names, set(plan.absent)
        task = _Effects(
            self.source.parts,
            _anchors(self.data),
            none,
            self.planner,
            known,
            quantities.of_log,
            mean,
            guess,
            local.again(),
        )
        sums = self.source.over_chunks(task)
        values, on_columns, on_link = (
            sums[name] / sums["weight"] for name in ("values", "on columns", "on link")
        )
        on_sampling = np.vstack([np.eye(len(values)), guess - values]) / sums["weight"]
        return local.estimate(Functions(values, on_columns, on_link), sums, on_sampling)[0]


@dataclass(frozen=True)
class _Effects:
    """The pass. Weightless `anchors` join each chunk, so that it plans the same effects as the sample."""

    parts: Parts
    anchors: pd.DataFrame
    sample: Sample  # without rows
    planner: Planner
    planned: tuple[list[str], set[int]]  # the effects' names, and those that have no estimate
    of_log: bool
    mean: MeanFunction
    guess: FloatArray  # the sample's effects, about which the squares are summed
    spread: Spread

    def __call__(self, chunk: pd.DataFrame) -> Sums:
        reader, count = self.parts.reader, len(self.anchors)
        fitted = reader.fitted(pd.concat([self.anchors, chunk[self.anchors.columns]], ignore_index=True))
        assert fitted is not None
        if len(fitted.endog) == count:
            return {}
        part = self.parts.of(fitted)
        weights = np.where(np.arange(len(part.weights)) < count, 0, part.weights)
        sample = replace(self.sample, endog=fitted.endog, weights=weights)
        seen = Observations(sample, fitted.exog, fitted.rows.table, offsets=fitted.rows.offsets)
        plan = self.planner(replace(reader.data, observations=seen))
        if plan.names != self.planned[0] or not self.planned[1].issuperset(plan.absent):
            raise ValueError(
                "In some rows, these effects need values at which the formula is missing or infinite."
            )
        inputs = replace(self.parts.inputs, exog=part.exog, weights=weights, baseline=Baseline(part.offset))
        found: Any = AverageEffects(plan.scenarios, self.of_log).of(self.mean, inputs)
        total, weights = weights.sum(), weights[count:, None]
        sampling = np.hstack(
            [found.sampling[count:] * total + weights * (found.values - self.guess), weights]
        )
        codes = self.parts.codes(chunk, fitted.rows.table.rows.kept[count:] - count)
        return self.spread(replace(part[count:], sampling=sampling, clusters=codes)) | {
            "weight": total,
            "values": total * found.values,
            "on columns": total * found.on_columns.toarray(),
            "on link": total * found.on_link,
        }


def _anchors(data: ModelData) -> pd.DataFrame:
    """Rows that show which variables have two values, and which have more. The design knows all levels."""
    table = data.observed.table
    places = [np.zeros(1, dtype=np.intp)]
    for name in sorted(data.regressors.variables):
        firsts = np.flatnonzero(~table[name].duplicated().to_numpy())
        places.append(firsts[: MAX_DISCRETE_VALUES + 1])
    return table.frame.iloc[table.rows.kept[np.unique(np.concatenate(places))]]
