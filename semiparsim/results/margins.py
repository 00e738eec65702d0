"""Average marginal effects, as results of their own."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData, NewData
from semiparsim.data.changes import EffectPlan, plan_effects, plan_predictions
from semiparsim.effects.average import AverageEffects, AverageOf
from semiparsim.effects.ordered import ByCategory
from semiparsim.exceptions import check_choice, listing
from semiparsim.fitting.state import Quantities, RowState
from semiparsim.formula.variables import Steps
from semiparsim.frames.convert import as_floats
from semiparsim.identification.coefficients import Evidence
from semiparsim.identification.effects import effect_reasons
from semiparsim.identification.reasons import Reason, notes_on
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate
from semiparsim.reporting.estimates import Description
from semiparsim.results.base import BaseResults
from semiparsim.results.describe import df_notes, model_facts, sample_facts, trouble_notes
from semiparsim.results.record import FitRecord
from semiparsim.results.saved import write_effects
from semiparsim.results.table import EstimateTable, placed
from semiparsim.stages.local import WithCoefficients
from semiparsim.stats.moments import standardize

_METHODS = {
    "dydx": "marginal effect on",
    "eyex": "elasticity of",
    "dyex": "effect of the logarithm on",
    "eydx": "effect on the logarithm of",
}
_PLACES = {
    "mean": "at the means of the variables, with factors at their shares",
    "median": "at the medians of the variables and of the factors' dummies",
    "zero": "with numbers at zero and factors at their reference levels",
}


class MarginalEffects(BaseResults):
    """Average marginal effects on the mean of the outcome, as returned by `SingleIndexResults.get_margeff`.

    They have the same estimates, tests, tables and plot as coefficients, and hold no row of the data.

    Attributes
    ----------
    nobs : int
        The number of rows fitted.
    model : object
        Holds ``endog_names`` and ``exog_names``, for packages that make tables.
    """

    def __init__(
        self, table: EstimateTable, description: Description, labels: pd.DataFrame, outcome: str, nobs: int
    ) -> None:
        super().__init__(table)
        self._description, self._labels, self._outcome, self.nobs = description, labels, outcome, nobs
        self.model = SimpleNamespace(endog_names=outcome, exog_names=list(table.names))

    _deviations: FloatArray | None = None  # for per_sd, which a saved file cannot give

    margeff = BaseResults.params
    margeff_se = BaseResults.bse

    @property
    def labels(self) -> pd.DataFrame:
        """What each effect is: its ``term``, and the value of each variable in `at` or `by`."""
        return self._labels.set_axis(self._table.names).copy()

    def _describe(self) -> Description:
        return self._description

    def _spreads(self) -> FloatArray:
        if self._deviations is None:
            raise ValueError(
                "per_sd needs slopes from get_margeff() with method 'dydx' or 'eydx', not yet saved."
            )
        return self._deviations

    def _state(self) -> tuple[str, dict[str, Any]]:
        parts = {"labels": self._labels, "outcome": self._outcome, "nobs": self.nobs}
        return "marginal effects", write_effects(self._table, self._description, **parts)


class AveragePredictions(MarginalEffects):
    """Averages of predicted means, as returned by `SingleIndexResults.get_prediction`.

    They can be tested, tabulated and saved as `MarginalEffects` are.
    """

    predicted_mean = predicted = BaseResults.params
    se_mean = se = BaseResults.bse


def spreads(columns: FloatArray, weights: FloatArray) -> FloatArray:
    """Each column's standard deviation, or 1 if it has only two values."""
    is_dummy = ((columns == columns.min(axis=0)) | (columns == columns.max(axis=0))).all(axis=0)
    return np.where(is_dummy, 1, standardize(columns, weights).scale)


def evidence_of(data: ModelData, covariance: Covariance) -> Evidence:
    """What `semiparsim.identification` reads of a fit's data."""
    sample, terms = data.sample, list(data.regressors.terms.values())
    return Evidence(
        sample.endog,
        data.observed.exog,
        sample.weights,
        data.outcome.family,
        terms,
        data.identification,
        covariance.kind,
        covariance.groups,
    )


def effect_planner(
    record: FitRecord, data: ModelData, at: Any, by: Any, variables: Any, method: str, steps: Steps
) -> Callable[[ModelData], EffectPlan]:
    """What plans `marginal_effects` on the rows of `data`, or on others."""
    check_choice("method", method, _METHODS)
    steps = replace(steps, is_relative=method.endswith("ex"))
    if steps.count and steps.is_relative:
        raise ValueError(
            f"count=True moves a variable by one unit, so it needs method 'dydx' or 'eydx', not {method!r}."
        )
    columns = None if np.isin(data.regressors.reported, record.targets).all() else record.targets
    return partial(plan_effects, at=at, by=by, columns=columns, variables=variables, steps=steps)


def marginal_effects(
    record: FitRecord,
    state: RowState,
    data: ModelData,
    at: Any,
    by: Any,
    variables: Any,
    method: str,
    steps: Steps,
) -> MarginalEffects:
    """The effects of `variables`, or of those that the record's targets involve."""
    plan = effect_planner(record, data, at, by, variables, method, steps)(data)
    of_log, is_relative, outcome = method.startswith("ey"), method.endswith("ex"), data.outcome.name
    plan, table, reasons = _estimated(plan, AverageEffects(plan.scenarios, of_log), record, state, data)
    notes = [f"Effects are on the {'log of the ' * of_log}mean of the outcome, {_where(at)}."]
    notes += ["Slopes are in the log of each variable."] * is_relative
    notes += ["A count's effect is half the change from one below it to one above."] * steps.count
    if plan.discrete.any():
        changes = listing(plan.labels["term"][plan.discrete].unique())
        notes.append(f"Changes from the reference level, not slopes: {changes}.")
    quantity = f"Average {_METHODS[method]} {outcome}"
    words = "Single-Index Marginal Effects", quantity, f"{method[:2]}/{method[2:]}"
    description = _described(words, notes, table, reasons, record, data)
    effects = MarginalEffects(table, description, plan.labels, outcome, data.nobs)
    effects._deviations = None if is_relative else _slope_spreads(plan, data)
    return effects


def average_predictions(
    record: FitRecord, state: RowState, data: ModelData, at: Any, by: Any, rows: NewData | None
) -> AveragePredictions:
    """The mean of the outcome over the rows fitted, or over new `rows`."""
    plan, where = plan_predictions(data, at, by), _where(at)
    quantities: Quantities = AverageEffects(plan.scenarios)
    if rows is not None:
        if at is not None or by is not None:
            raise ValueError(
                "at and by act on the rows fitted. Leave them out, or give no new rows or offsets."
            )
        if not len(rows.exog) or not rows.complete.all() or np.isfinite(rows.certain).any():
            raise ValueError(
                "An average needs rows that all have a prediction with an error. Drop the others."
            )
        quantities, where = (
            AverageOf(rows.exog, rows.baseline, record.fit.mean.controls),
            f"averaged over the {len(rows.exog):,} rows given",
        )
    plan, table, reasons = _estimated(plan, quantities, record, state, data)
    words = "Single-Index Average Predictions", f"Mean of {data.outcome.name}", "mean"
    description = _described(words, [f"Means of the outcome, {where}."], table, reasons, record, data)
    return AveragePredictions(table, description, plan.labels, data.outcome.name, data.nobs)


def effects_table(
    estimate: Estimate,
    labels: pd.DataFrame,
    names: list[str],
    reasons: dict[int, Reason],
    record: FitRecord,
    data: ModelData,
) -> EstimateTable:
    """`estimate` with its names, and with NaN written where `reasons` void it."""
    estimate.root[:, list(reasons)] = np.nan
    estimate.values[[row for row, why in reasons.items() if not why.cause.has_estimate]] = np.nan
    terms = defaultdict(list)
    for row, term in enumerate(labels["term"].tolist()):
        terms[term.partition("[T.")[0]].append(row)  # a factor's levels form one term
    return EstimateTable(
        estimate,
        names=list(names),
        labels=pd.Index(names) if data.labelled else None,
        terms={name: np.array(rows) for name, rows in terms.items()},
        untestable={row: why.words for row, why in reasons.items()},
        df=record.covariance.df,
        seed=record.seed,
    )


def _estimated(
    plan: EffectPlan, quantities: Quantities, record: FitRecord, state: RowState, data: ModelData
) -> tuple[EffectPlan, EstimateTable, dict[int, Reason]]:
    evidence = evidence_of(data, state.inputs.covariance)
    found = effect_reasons(evidence, record.fit.reasons, plan.scenarios, plan.redundant)
    reasons = {int(row): why for row, why in zip(np.flatnonzero(plan.estimable), found, strict=True) if why}
    reasons = dict(sorted((reasons | plan.absent).items()))
    if levels := data.outcome.levels:
        reasons = {k * len(plan.names) + row: why for k in range(len(levels)) for row, why in reasons.items()}
        plan, quantities = _by_category(plan, levels), ByCategory(quantities)
    known, bends, count = Estimate(np.zeros(0), np.zeros((0, 0))), None, np.count_nonzero(plan.estimable)
    if count and data.stages is not None and (strength := record.weakness) is not None:
        both = state.estimate(WithCoefficients(quantities, data.stages.endogenous))
        known, coefficients = map(both.take, np.split(np.arange(len(both.values)), [count]))
        bends = np.zeros((2, len(plan.names)))
        bends[:, plan.estimable] = strength.bends(known, coefficients)
    elif count:
        known = state.estimate(quantities)
    estimate = placed(known, plan.estimable, len(plan.names))
    table = effects_table(estimate, plan.labels, plan.names, reasons, record, data)
    return plan, replace(table, bends=bends), reasons


def _by_category(plan: EffectPlan, levels: list[Any]) -> EffectPlan:
    """The rows of `plan` for each of an ordered outcome's `levels`."""
    labels = plan.labels.rename(columns={"outcome": "outcome_"})
    return replace(
        plan,
        labels=pd.concat([labels.assign(outcome=level) for level in levels], ignore_index=True),
        names=[
            f"{name}{',' if ' | ' in name else ' |'} P({level})" for level in levels for name in plan.names
        ],
        discrete=np.tile(plan.discrete, len(levels)),
        estimable=np.tile(plan.estimable, len(levels)),
    )


def _described(
    words: tuple[str, str, str],
    own: list[str],
    table: EstimateTable,
    reasons: dict[int, Reason],
    record: FitRecord,
    data: ModelData,
) -> Description:
    notes = [*trouble_notes(record, data), *df_notes(table), *own]
    notes += ["The outcome is being in the category that a row names."] * bool(data.outcome.levels)
    if held := ["the offset"] * bool(data.offsets.names) + ["its levels' effects"] * bool(data.fixed_effects):
        notes.append(f"Each row keeps {' and '.join(held)}.")
    notes += notes_on({table.names[row]: why for row, why in reasons.items()})
    return Description(*words, [*model_facts(record, data), *sample_facts(record, data)], notes)


def _slope_spreads(plan: EffectPlan, data: ModelData) -> FloatArray:
    """Of each row's variable; 1 for a change of level, and NaN for a term with no values of its own."""
    terms, weights = plan.labels["term"].tolist(), data.sample.weights
    exog, table = data.observed.exog, data.observed.table
    slopes = set(compress(terms, ~plan.discrete))
    own = {name: j for j, name in enumerate(data.names) if name in slopes}
    found = dict(zip(own, spreads(exog[:, list(own.values())], weights), strict=True))
    for name in slopes - own.keys():
        if name in table and np.ndim(table[name]) == 1:
            values = as_floats(table[name]).to_numpy()
            found[name] = spreads(values[np.isfinite(values), None], weights[np.isfinite(values)])[0]
    return np.where(plan.discrete, 1, [found.get(term, np.nan) for term in terms])


def _where(at: Any) -> str:
    return _PLACES.get(at if isinstance(at, str) else "", "averaged over the rows fitted")
