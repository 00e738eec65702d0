"""Smooth terms in the user's words: their table, their picture, and those that a test asks for."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from semiparsim.data import ModelData
from semiparsim.effects.smooth import FittedTerm, fitted_terms
from semiparsim.fitting.refined import refine
from semiparsim.fitting.smoothing import choice_rows, curve_candidates, leading, pair_candidates, promising
from semiparsim.fitting.state import RowState
from semiparsim.inference.distribution import intervals
from semiparsim.reporting.plots import plain_label
from semiparsim.terms.curves import Smooth

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POINTS = 60
_BLAMED = 12  # columns that are searched


def term_name(term: Smooth, names: list[str]) -> str:
    """As in a formula, with the group after a colon."""
    name = f"s({', '.join(names[j] for j in term.columns)})"
    if not len(term.by):
        return name
    first = names[term.by[0]]
    reference = f"{first.partition('[T.')[0]}[reference]" if "[T." in first else f"not {first}"
    return f"{name}:{names[term.by[term.pattern.argmax()]] if term.pattern.any() else reference}"


def smooth_table(state: RowState, names: list[str]) -> pd.DataFrame:
    """Each term's degrees of freedom, and the p-values of its being zero and of its being straight."""
    terms, local = list(fitted_terms(state.inputs)), state.local
    rows = [
        [term.df(local), *(term.test(local, keeps_line=each).pvalue for each in (False, True))]
        for term in terms
    ]
    index = pd.Index([term_name(term.term, names) for term in terms], dtype=object)
    return pd.DataFrame(rows, index, ["df", "pvalue", "pvalue_straight"], dtype=float)


def plot_terms(state: RowState, names: list[str], alpha: float) -> "Figure":
    """A panel for each term."""
    import matplotlib.pyplot as plt

    if not (terms := list(fitted_terms(state.inputs))):
        raise ValueError("This fit has no smooth term to plot. Write s(x) in the formula, or pass smooth=.")
    width = min(len(terms), 3)
    height = -(-len(terms) // width)
    figure = plt.figure(figsize=(4 * width, 3.2 * height), layout="constrained")
    for place, term in enumerate(terms, 1):
        _draw(figure.add_subplot(height, width, place), term, state, names, alpha)
    return figure


def _draw(ax: "Axes", fitted: FittedTerm, state: RowState, names: list[str], alpha: float) -> None:
    term, exog = fitted.term, state.inputs.exog
    x = exog[:, term.columns][np.broadcast_to(term.members(lambda j: exog[:, j]), len(exog))]
    shown, labels = x[:: max(1, len(x) // 1000)].T, [plain_label(names[j]) for j in term.columns]
    grids = np.meshgrid(*(np.linspace(each.min(), each.max(), _POINTS // len(labels)) for each in x.T))
    values = fitted.at({int(j): grid.ravel() for j, grid in zip(term.columns, grids, strict=True)})
    ax.set(title=plain_label(term_name(term, names)), xlabel=labels[0])
    if len(grids) == 2:
        heights = state.local.debiased(values(state.local, state.inputs))[0].reshape(grids[0].shape)
        ax.figure.colorbar(ax.contourf(*grids, heights, 12), ax=ax)
        ax.plot(*shown, ".", color="white", markersize=1)
        ax.set_ylabel(labels[1])
        return
    estimate = state.estimate(values)
    ax.fill_between(
        grids[0], *intervals(estimate.values, estimate.standard_errors, alpha, estimate.df).T, alpha=0.25
    )
    ax.plot(grids[0], estimate.values)
    ax.plot(
        shown[0], np.zeros(shown.shape[1]), "|", color="0.4", alpha=0.3, transform=ax.get_xaxis_transform()
    )
    ax.set_ylabel("Part of the predictor" if state.inputs.linear[term.columns[0]] else "Part of the index")


def blamed_terms(state: RowState, data: ModelData) -> tuple[str, ...]:
    """Terms for the formula that explain the residuals, best first."""
    inputs, local, names = choice_rows(state.inputs), state.local, data.names
    if inputs is not state.inputs:  # a rare column may separate in a sample
        inputs = replace(inputs, may_separate=not inputs.family.is_linear)
        local = refine(inputs, local.mean.coefficients * ~inputs.linear, state.settings).local
    fit = local.wider
    is_few = inputs.usable[: inputs.width].sum() <= _BLAMED
    columns = (
        np.flatnonzero(inputs.usable[: inputs.width]) if is_few else leading(state.local, inputs, _BLAMED)
    )
    columns = state.testable(columns[[not re.search(r":|\[\d+\]$", names[j]) for j in columns]])
    candidates = [*curve_candidates(inputs, columns), *pair_candidates(inputs, columns)]
    found = list(promising(fit, inputs, candidates)) or list(promising(fit, inputs, candidates, price=0))[:1]
    terms = []
    for curve in found:
        margins = sorted(curve.margins, key=lambda margin: len(margin.knots) == 2)
        spelt = [_spelt(names[margin.column], data) for margin in margins]
        dummies = sum(len(margin.knots) == 2 for margin in margins)
        terms.append(":".join(spelt) if dummies == 2 else f"s({(', by=' if dummies else ', ').join(spelt)})")
    return tuple(dict.fromkeys(terms))


def _spelt(name: str, data: ModelData) -> str:
    variable = name.partition("[T.")[0]
    return (
        f"`{variable}`" if variable in data.regressors.variables and not variable.isidentifier() else variable
    )
