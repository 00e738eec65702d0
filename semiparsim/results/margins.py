"""Average marginal effects, as results of their own."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim.data import ModelData
from semiparsim.data.changes import plan_effects
from semiparsim.effects.average import AverageEffects
from semiparsim.exceptions import listing
from semiparsim.fitting.state import RowState
from semiparsim.identification.coefficients import Evidence
from semiparsim.identification.effects import effect_reasons
from semiparsim.identification.reasons import notes_on
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate
from semiparsim.reporting.estimates import Description
from semiparsim.results.base import BaseResults
from semiparsim.results.describe import df_notes, model_facts, sample_facts, trouble_notes
from semiparsim.results.record import FitRecord
from semiparsim.results.saved import write_effects
from semiparsim.results.table import EstimateTable, placed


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

    margeff = BaseResults.params
    margeff_se = BaseResults.bse

    @property
    def labels(self) -> pd.DataFrame:
        """What each effect is: its ``term``, and the value of each variable in `at` or `by`."""
        return self._labels.set_axis(self._table.names).copy()

    def _describe(self) -> Description:
        return self._description

    def _state(self) -> tuple[str, dict[str, Any]]:
        parts = {"labels": self._labels, "outcome": self._outcome, "nobs": self.nobs}
        return "marginal effects", write_effects(self._table, self._description, **parts)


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


def marginal_effects(
    record: FitRecord, state: RowState, data: ModelData, at: Any, by: Any
) -> MarginalEffects:
    """The effects of the variables that the record's targets involve."""
    columns = None if len(record.targets) == len(data.names) else record.targets
    plan = plan_effects(data, at=at, by=by, columns=columns)
    scenarios = list(plan.scenarios)
    evidence = evidence_of(data, state.inputs.covariance)
    found = effect_reasons(evidence, record.fit.reasons, scenarios, plan.redundant)
    reasons = plan.absent | {
        int(row): why for row, why in zip(np.flatnonzero(plan.estimable), found, strict=True) if why
    }
    reasons = dict(sorted(reasons.items()))
    known = (
        state.estimate(AverageEffects(scenarios))
        if plan.estimable.any()
        else Estimate(np.zeros(0), np.zeros((0, 0)))
    )
    estimate = placed(known, plan.estimable, len(plan.names))
    estimate.root[:, list(reasons)] = np.nan
    estimate.values[[row for row, why in reasons.items() if not why.cause.has_estimate]] = np.nan
    variables = [term.partition("[T.")[0] for term in plan.labels["term"]]  # a factor's levels form one term
    terms: dict[Any, Any] = plan.labels.groupby(np.array(variables), sort=False).indices
    table = EstimateTable(
        estimate,
        names=list(plan.names),
        labels=pd.Index(plan.names) if data.labelled else None,
        terms=terms,
        untestable={row: why.words for row, why in reasons.items()},
        df=record.covariance.df,
        seed=record.seed,
    )
    notes = [
        *trouble_notes(record, data),
        *df_notes(table),
        "Effects are on the mean of the outcome, averaged over the rows fitted.",
    ]
    if held := ["the offset"] * bool(data.offsets.names) + ["its levels' effects"] * bool(data.fixed_effects):
        notes.append(f"Each row keeps {' and '.join(held)}.")
    if plan.discrete.any():
        changes = listing(plan.labels["term"][plan.discrete].unique())
        notes.append(f"Changes from the reference level, not slopes: {changes}.")
    notes += notes_on({plan.names[row]: why for row, why in reasons.items()})
    facts = [*model_facts(record, data), *sample_facts(record, data)]
    quantity = f"Average marginal effect on {data.outcome.name}"
    description = Description("Single-Index Marginal Effects", quantity, "dy/dx", facts, notes)
    return MarginalEffects(table, description, plan.labels, data.outcome.name, data.nobs)
