"""Treatment effects as results, with the overlap and the balance behind them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.data import ModelData
from semiparsim.data.cases import case_labels, read_groups
from semiparsim.data.changes import read_treatment
from semiparsim.effects.overlap import Reweighting
from semiparsim.effects.propensity import FOLDS, Propensity, fit_propensity
from semiparsim.effects.treatment import doubly_robust
from semiparsim.exceptions import check_choice
from semiparsim.fitting.state import RowState
from semiparsim.identification.reasons import Cause, Reason, notes_on
from semiparsim.limits import require_memory
from semiparsim.reporting import plots
from semiparsim.reporting.estimates import Description
from semiparsim.results.describe import df_notes, model_facts, sample_facts, trouble_notes
from semiparsim.results.margins import MarginalEffects, effects_table
from semiparsim.results.record import FitRecord
from semiparsim.scenario import Treatment
from semiparsim.stats.moments import standardize

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POPULATIONS = {"ate": "all rows", "att": "the treated", "atu": "the untreated"}
_MOST_UNSUPPORTED, _NOTABLY_UNSUPPORTED = 0.1, 0.02  # shares of the population
_BINS = 30
_Pair = tuple[Reweighting, Reweighting]  # a level and the reference


class OverlapError(ValueError):
    """The treatment's levels have too little in common for the estimand."""


class TreatmentEffects(MarginalEffects):
    """Effects of a treatment, as returned by `SingleIndexResults.treatment_effect`.

    A saved file holds the estimates and their summary, and opens as `MarginalEffects`.

    Attributes
    ----------
    overlap : DataFrame
        For each effect and each of its two levels: the ``rows``; the ``effective rows`` that they are worth
        once weighted; and the share of the population that is ``unsupported`` by any row like its own.
    balance : DataFrame
        For each effect and covariate, over all groups: the two levels' difference in means, ``raw`` and
        ``weighted`` by the inverse propensities, over the root of their mean variance.
    """

    overlap: pd.DataFrame
    balance: pd.DataFrame
    _histograms: dict[str, pd.DataFrame]

    def plot_overlap(self, term: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Plot the propensity's log odds among the treated and the untreated.

        Parameters
        ----------
        term : str, optional
            The level to show against the reference, as `params` names it. The default is the first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        """
        return plots.draw_overlap(ax, self._histograms[self._term(term)])

    def plot_balance(self, term: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Plot `balance` for the 30 covariates that differ most. The parameters are `plot_overlap`'s."""
        return plots.draw_balance(ax, self.balance.loc[self._term(term)])

    def _term(self, term: str | None) -> str:
        term = next(iter(self._histograms)) if term is None else term
        check_choice("term", term, self._histograms)
        return term


def treatment_effects(
    record: FitRecord, state: RowState, data: ModelData, name: Any, estimand: str, by: Any
) -> TreatmentEffects:
    """The effect of each level of the variable `name` against its reference level."""
    check_choice("estimand", estimand, _POPULATIONS)
    if data.stages is not None:
        raise ValueError(
            "treatment_effect assumes that the model's variables hold all confounders, so it takes no "
            "instruments or observed=. Use get_margeff(), whose effects allow for those."
        )
    if data.fixed_effects:
        raise ValueError(
            "treatment_effect does not take fixed effects, since a level's few rows cannot give its "
            "propensity. Write a factor with large levels as C(...), or use get_margeff(), which relies on "
            "the outcome's model alone."
        )
    inputs, (groups, codes), name = state.inputs, read_groups(by, data), str(name)
    if name in groups[0]:
        raise ValueError(f"by cannot be the treatment {name!r}. Use estimand='att' or 'atu'.")
    terms, levels, treatment = read_treatment(data, name)
    cells = data.nobs * len(groups) * len(terms)
    require_memory(8.0 * 16 * cells, f"Estimating effects in {len(groups):,} groups", "Use fewer groups.")
    propensity = fit_propensity(
        inputs.without_curves(), state.settings, record.fit.mean, treatment, record.seed
    )
    everyone = inputs.weights[:, None]
    weights = everyone if codes is None else everyone * (codes[:, None] == np.arange(len(groups)))

    def pairs_for(estimand: str, weights: Any = weights) -> list[_Pair]:
        found = []
        for level in range(1, len(levels)):
            among = {"ate": None, "att": level, "atu": 0}[estimand]
            high = Reweighting(level, among, treatment.codes, propensity.chances, weights)
            found.append((high, replace(high, level=0)))
        return found

    pairs, units = pairs_for(estimand), inputs.covariance.groups
    reasons = _refusals(pairs, levels, units)
    labels, names = case_labels(terms, groups)
    if len(reasons) == len(names):
        others = [
            each for each in _POPULATIONS if len(_refusals(pairs_for(each), levels, units)) < len(names)
        ]
        advice = f"The data support estimand={' or '.join(map(repr, others))}; or keep" if others else "Keep"
        raise OverlapError(
            f"The {estimand.upper()} of {name!r} {reasons[0].words}. {advice} only the rows that could have "
            "had either level, with subset=."
        )
    estimate = doubly_robust(state.local, inputs, treatment, propensity, pairs)
    table = effects_table(estimate, labels, names, reasons, record, data)
    overlap = _overlap(pairs, names, levels)
    balance = _balance(
        pairs_for(estimand, everyone), terms, propensity, _covariate_names(data, treatment, levels)
    )
    shown = overlap.drop(index=[names[row] for row in reasons], level=0)
    notes = [
        *trouble_notes(record, data),
        *df_notes(table),
        f"Effects are on the mean of the outcome among {_POPULATIONS[estimand]}, against {levels[0]}. They "
        "are causal if the model's other variables hold all confounders, and the treatment changes none.",
        *["The errors come from influence functions, not from the bootstrap."] * bool(state.resampling),
    ]
    if (unsupported := shown["unsupported"].max()) > _NOTABLY_UNSUPPORTED:
        notes.append(
            f"Up to {unsupported:.0%} of the population has no counterpart at one level, so the outcome's "
            "model extrapolates there; see overlap."
        )
    notes += notes_on({names[row]: why for row, why in reasons.items()})
    facts = [
        *model_facts(record, data),
        ("Estimand", estimand.upper()),
        ("Propensity", f"cross-fitted ({FOLDS} folds)" if propensity.is_cross_fitted else "single index"),
        *sample_facts(record, data),
        ("Fewest effective rows", f"{shown['effective rows'].min():.0f}"),
        *[("Largest imbalance", f"{balance['weighted'].abs().max():.3f}")] * bool(len(balance)),
    ]
    quantity = f"Average effect on {data.outcome.name} among {_POPULATIONS[estimand]}"
    description = Description("Doubly Robust Treatment Effects", quantity, estimand.upper(), facts, notes)
    results = TreatmentEffects(table, description, labels, data.outcome.name, data.nobs)
    results.overlap, results.balance = overlap, balance
    results._histograms = {term: _histogram(pair[0], levels) for term, pair in zip(terms, pairs, strict=True)}
    return results


def _refusals(
    pairs: Sequence[_Pair], levels: Sequence[str], clusters: Sequence[IntArray]
) -> dict[int, Reason]:
    """Why effects have no estimate, by their row."""
    found = {}
    for k, pair in enumerate(pairs):
        for side in pair:
            level = levels[side.level]
            for group, share in enumerate(side.unsupported):
                rows = np.flatnonzero(side.shares[:, group])
                if len(rows) < 2 or any(np.ptp(codes[rows]) == 0 for codes in clusters):
                    words = f"needs two {'clusters' if clusters else 'rows'} with {level}"
                elif share > _MOST_UNSUPPORTED:
                    words = f"lacks overlap: {share:.0%} of its population is unlike any row with {level}"
                else:
                    continue
                found[group * len(pairs) + k] = Reason(Cause.EMPTY_CELL, words)
    return dict(sorted(found.items()))


def _overlap(pairs: Sequence[_Pair], names: Sequence[str], levels: Sequence[str]) -> pd.DataFrame:
    sides = [side for pair in pairs for side in pair]
    columns = {"rows": "counts", "effective rows": "effective_counts", "unsupported": "unsupported"}
    index = [np.repeat(names, 2), [levels[side.level] for side in sides] * (len(names) // len(pairs))]
    return pd.DataFrame(
        {label: np.ravel([getattr(side, name) for side in sides], "F") for label, name in columns.items()},
        pd.MultiIndex.from_arrays(index, names=["effect", "level"]),
    )


def _covariate_names(data: ModelData, treatment: Treatment, levels: Sequence[str]) -> list[str]:
    held = [f"{data.names[j]} at {level}" for level in levels for j in treatment.levels[0].columns]
    return [*data.names, *held, "offset"]


def _balance(
    pairs: Sequence[_Pair], terms: Sequence[str], propensity: Propensity, names: Sequence[str]
) -> pd.DataFrame:
    x, tables = propensity.covariates[:, propensity.usable], {}
    for term, (high, low) in zip(terms, pairs, strict=True):
        weights = high.weights[:, 0]
        x = standardize(x, weights).values
        raw = [weights * (side.codes == side.level) for side in (high, low)]
        means, squares = (np.array([each @ power / each.sum() for each in raw]) for power in (x, x**2))
        spread = np.sqrt(np.maximum((squares - means**2).mean(axis=0), 1e-12))
        gaps = {"raw": means[0] - means[1], "weighted": (high.shares - low.shares)[:, 0] @ x}
        tables[term] = pd.DataFrame(gaps, [names[j] for j in propensity.usable]).div(spread, axis=0)
    return pd.concat(tables, names=["effect", "covariate"])


def _histogram(side: Reweighting, levels: Sequence[str]) -> pd.DataFrame:
    """The share of each of the two levels' rows in bins of the log odds."""
    odds = np.log(side.chances[:, side.level] / side.chances[:, 0])
    edges, shares = np.histogram_bin_edges(odds[np.isin(side.codes, [0, side.level])], _BINS), {}
    for level in (side.level, 0):
        rows = side.codes == level
        shares[levels[level]] = np.histogram(odds[rows], edges)[0] / rows.sum()
    return pd.DataFrame(shares, pd.IntervalIndex.from_breaks(edges))
