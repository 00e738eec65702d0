"""Let the data choose the smooth terms: a curve for each column, and the few pairs that help."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.comparison import is_better
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import Refined, refine
from semiparsim.fitting.regression import jacobian
from semiparsim.fitting.solver import has_converged
from semiparsim.terms.curves import CURVE_KNOTS, Curve, Margin, Smooth, curves_of

_MOST_TERMS = 12  # pairs to add; twice as many columns may get a curve without showing one
_CHOICE_ROWS = 20_000


def refine_smoothly(inputs: Inputs, pilot: FloatArray, settings: Settings) -> tuple[Inputs, Refined]:
    """`refine` with the smooth terms asked for, and any that the data choose. Also gives the wider inputs."""
    if settings.chooses_smooths and len(inputs.endog) <= 2 * _CHOICE_ROWS:
        return _chosen(inputs.with_curves(curves_of(settings.smooths, inputs.exog)), pilot, settings)
    inputs = with_all_curves(inputs, pilot, settings)
    return inputs, refine(inputs, pilot, settings)


def with_all_curves(inputs: Inputs, pilot: FloatArray, settings: Settings) -> Inputs:
    """`inputs` with the curves asked for, and any that a sample of the rows chooses."""
    inputs = inputs.with_curves(curves_of(settings.smooths, inputs.exog))
    if not settings.chooses_smooths:
        return inputs
    few = choice_rows(inputs)
    return inputs.with_curves(_chosen(few, pilot, settings)[0].curves[len(inputs.curves) :])


def choice_rows(inputs: Inputs) -> Inputs:
    """The rows on which terms are chosen: a sample of long data, since each candidate takes many columns."""
    if len(inputs.endog) <= 2 * _CHOICE_ROWS:
        return inputs
    return inputs.take(inputs.some_rows(_CHOICE_ROWS))


def _chosen(inputs: Inputs, pilot: FloatArray, settings: Settings) -> tuple[Inputs, Refined]:
    """Add curves and pairs. A link that turns may stand in for a pair, so a rising one is tried too."""
    plain = refine(inputs, pilot, settings)
    found = _grown(inputs, plain, pilot, settings)
    if settings.monotone is None and False in (
        each.local.base.index.shape.monotone for each in (plain, found[1])
    ):
        rising = replace(settings, monotone=True)
        other = _grown(inputs, refine(inputs, pilot, rising), pilot, rising)
        return found if is_better(found[1].local.base, other[1].local.base, 0, 0) else other
    return found


def _grown(inputs: Inputs, best: Refined, pilot: FloatArray, settings: Settings) -> tuple[Inputs, Refined]:
    """Add curves to `best`, then pairs, each only if left-out rows favour them."""
    for propose in (_curves, _pairs):
        if added := propose(inputs, best):
            wider = inputs.with_curves(added)
            trial = refine(
                wider, pilot, settings, best.local if propose is _pairs and inputs.curves else None
            )
            # Shrinkage improves a selected fit, which the comparison does not see.
            errors = 0 if best.predicting is best.local.base else 1
            if has_converged(trial.local.base) and is_better(trial.local.base, best.local.base, 0, errors):
                inputs, best = wider, trial
    return inputs, best


def _curves(inputs: Inputs, best: Refined) -> list[Curve]:
    """One for every column, if they are few. Otherwise for the selected ones that show a curve."""
    local, usable = best.local, np.flatnonzero(inputs.usable[: inputs.width])
    if len(usable) <= min(2 * _MOST_TERMS, len(inputs.endog) / (2 * CURVE_KNOTS)):
        return curve_candidates(inputs, usable)
    return list(
        promising(local.base, inputs, curve_candidates(inputs, leading(local, inputs, 4 * _MOST_TERMS)))
    )


def _pairs(inputs: Inputs, best: Refined) -> list[Curve]:
    return list(
        promising(best.local.base, inputs, pair_candidates(inputs, leading(best.local, inputs, _MOST_TERMS)))
    )


def leading(local: LocalFit, inputs: Inputs, count: int) -> IntArray:
    """The `count` columns of the design that move the predictor most, with their curves."""
    sizes = np.abs(local.mean.coefficients * local.recoding.scale)
    for curve, own in zip(inputs.curves, inputs.blocks, strict=True):
        sizes[curve.term.columns] += np.linalg.norm(sizes[own])
    sizes = sizes[: inputs.width]
    return np.sort(np.argsort(-sizes)[: min(count, np.count_nonzero(sizes))])


def curve_candidates(inputs: Inputs, columns: IntArray) -> list[Curve]:
    """A curve for each of `columns` that has none, and more than two values."""
    taken = [margin.column for curve in inputs.curves if len(curve.margins) == 1 for margin in curve.margins]
    return list(curves_of([Smooth(j, j) for j in np.setdiff1d(columns, taken)[:, None]], inputs.exog))


def pair_candidates(inputs: Inputs, columns: IntArray) -> list[Curve]:
    """The interplay of each pair of `columns` that has none, and is on one side of the link."""
    margins = [Margin.of(j, inputs.exog[:, j], CURVE_KNOTS // 2) for j in columns.tolist()]
    taken = [set(curve.sources) for curve in inputs.curves]
    return [
        Curve(Smooth(np.array([one.column, two.column]), columns[:0]), [one, two])
        for one, two in itertools.combinations(margins, 2)
        if inputs.linear[one.column] == inputs.linear[two.column] and {one.column, two.column} not in taken
    ]


def promising(
    fit: Linearization, inputs: Inputs, candidates: Sequence[Curve], price: float | None = None
) -> Iterator[Curve]:
    """The candidates that explain the residuals, best first, each after those before it.

    A candidate's gain is twice the log likelihood ratio for a variance of its coefficients, in the linearised
    model and with robust variances. By default it must pass what the luckiest of so many gains.
    """
    price = 2 * np.log(len(candidates) or 1) + 2 if price is None else price
    residuals, room, spectra = fit.remainders.copy(), len(fit.root) - 2 * fit.df, []
    for curve in candidates:
        x = curve(lambda j: inputs.exog[:, j])
        design = (
            fit.projector.project(x * fit.root[:, None])
            if inputs.linear[curve.sources[0]]
            else jacobian(fit, x)
        )
        overlaps = fit.hat_root.T @ design
        sizes, vectors = np.linalg.eigh(design.T @ design - overlaps.T @ overlaps)
        kept = sizes > 1e-6 * len(design)
        scaled = vectors[:, kept] / np.sqrt(sizes[kept])
        basis = design @ scaled - fit.hat_root @ (overlaps @ scaled)
        variances = np.maximum(fit.problem.variances(basis, residuals), fit.dispersion)
        if kept.any():
            spectra.append(
                (curve, basis, variances, sizes[kept] / sizes[-1] * np.geomspace(0.3, 1e5, 20)[:, None])
            )
    for _ in range(min(_MOST_TERMS, len(spectra))):
        effects = [residuals @ basis for _, basis, _, _ in spectra]
        gains = [
            ratios / (1 + ratios) @ (own**2 / variances) - np.log1p(ratios).sum(axis=1)
            for own, (_, _, variances, ratios) in zip(effects, spectra, strict=True)
        ]
        best = int(np.argmax([each.max() for each in gains]))
        curve, basis, _, ratios = spectra.pop(best)
        if gains[best].max() < price or (room := room - 3 * curve.size) < 0:
            return
        residuals -= basis @ (effects[best] * (ratios / (1 + ratios))[gains[best].argmax()])
        yield curve
