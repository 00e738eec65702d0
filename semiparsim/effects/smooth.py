"""Smooth terms: their tests, their values with errors, and effects that run through them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.inference.specification import TestResult, score_test
from semiparsim.scenario import Change, Origin, Scenario
from semiparsim.stats.projection import orthonormal
from semiparsim.terms.curves import Curve, Smooth

_TESTED = 4  # of a curve's smoothest columns; twice as many of a surface's


@dataclass(frozen=True)
class FittedTerm:
    """A smooth term, with its curves and their columns among those of the inputs."""

    term: Smooth
    curves: Sequence[Curve]
    blocks: Sequence[IntArray]

    def df(self, local: LocalFit) -> float:
        """The trace of the hat matrix over its parameters."""
        fit = local.wider
        own, lines = fit.places(np.concatenate(self.blocks)), min(len(self.term.line), len(self.term.columns))
        return lines + float(np.sum(fit.factor[own] * (fit.gram[own] @ fit.factor)))

    def test(self, local: LocalFit, *, keeps_line: bool) -> TestResult:
        """A score test of its smoothest columns, in the linearised model without it or without its curves.

        To test the whole term the link is held, since it could stand in for a term that dominates the index.
        """
        fit, term, scales = local.wider, self.term, local.recoding.scale
        slopes = np.zeros((len(term.columns), len(scales)))
        slopes[np.arange(len(term.line)) % len(slopes), term.line] = not keeps_line
        lines = orthonormal(local.in_parameters(local.recoding.gradients(slopes), None).T)
        own, along = fit.places(np.concatenate(self.blocks)), fit.design @ lines
        link = fit.parts[-1].start + np.arange(len(fit.index.link.knots))
        others = np.delete(fit.design - along @ lines.T, np.concatenate([own, link]), axis=1)
        if keeps_line:  # a link that may stretch could stand in for the curve
            centered = fit.index.u - np.average(fit.index.u, weights=fit.root**2)
            stretch = (fit.root * centered) @ fit.design[:, link]
            others = np.hstack([others, fit.design[:, link] @ linalg.null_space(stretch[None])])
        smoothest = [
            block[np.argsort(-scales[block])[: _TESTED * len(curve.margins)]]
            for curve, block in zip(self.curves, self.blocks, strict=True)
        ]
        return score_test(
            "it is straight" if keeps_line else "it is zero",
            np.hstack([along, fit.design[:, fit.places(np.concatenate(smoothest))]]),
            np.column_stack([fit.root, others]),
            fit.residuals + fit.design[:, own] @ fit.parameters[own] + along @ (fit.parameters @ lines),
            fit.problem.covariance,
            fit.projector,
        )

    def at(self, values: Mapping[int, FloatArray]) -> TermValues:
        """Its part of the index, or of the predictor, at these `values` of its columns."""
        return TermValues(
            self,
            {
                **values,
                **{
                    int(j): np.array([value])
                    for j, value in zip(self.term.by, self.term.pattern, strict=True)
                },
            },
        )


@dataclass(frozen=True)
class TermValues:
    """A term at some points, less about its mean over the rows."""

    fitted: FittedTerm
    points: Mapping[int, FloatArray]

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        term, mean = self.fitted.term, local.mean
        rows = np.broadcast_to(term.members(lambda j: inputs.exog[:, j]), len(inputs.exog))
        gradients = np.zeros((len(self.points[term.columns[0]]), len(mean.center)))
        for column, source in zip(term.line, np.resize(term.columns, len(term.line)).tolist(), strict=True):
            gradients[:, column] = self.points[source] - inputs.exog[rows, source].mean()
        for curve, own in zip(self.fitted.curves, self.fitted.blocks, strict=True):
            gradients[:, own] = curve(self.points.__getitem__) - inputs.exog[:, own][rows].mean(axis=0)
        values = gradients @ mean.coefficients
        return Functions(values, gradients, on_scale=values * ~mean.linear[term.columns[0]])

    def touching(self, columns: IntArray) -> BoolArray:
        return np.full(
            len(self.points[self.fitted.term.columns[0]]), np.isin(self.fitted.term.line, columns).any()
        )


def fitted_terms(inputs: Inputs) -> Iterator[FittedTerm]:
    """The smooth terms of a fit, in order."""
    pairs = list(zip(inputs.curves, inputs.blocks, strict=True))
    for key in dict.fromkeys(curve.term.key for curve in inputs.curves):
        curves, blocks = zip(*(pair for pair in pairs if pair[0].term.key == key), strict=True)
        yield FittedTerm(curves[0].term, curves, blocks)


def through_curves(scenario: Scenario, inputs: Inputs) -> Scenario:
    """`scenario` with the columns of the curves that its changes move. Slopes are central differences."""
    if not inputs.curves:
        return scenario
    exog = inputs.exog if scenario.exog is None else inputs.widened(scenario.exog)
    origins: dict[Origin, Origin] = {}

    def moved(columns: IntArray, values: FloatArray, among: IntArray) -> tuple[IntArray, FloatArray]:
        """The columns of the curves that read one of `among`, when `columns` have these `values`."""
        given = dict(zip(columns.tolist(), np.broadcast_to(values, (len(exog), len(columns))).T, strict=True))
        found = [
            (own, curve(lambda j: given.get(j, exog[:, j])))
            for curve, own in zip(inputs.curves, inputs.blocks, strict=True)
            if np.isin(curve.sources, among).any()
        ]
        return np.concatenate([among[:0], *(own for own, _ in found)]), np.hstack(
            [exog[:, :0], *(x for _, x in found)]
        )

    def joined(own: FloatArray, added: FloatArray) -> FloatArray:
        return np.hstack([np.broadcast_to(own, (len(exog), own.shape[1])), added]) if added.size else own

    def extended(change: Change) -> Change:
        columns, step, origin = change.columns, change.step, change.origin
        if origin is None:
            x = exog[:, columns]
            size = 1e-6 / (
                np.abs(step).max(axis=0) / np.ptp(inputs.exog[:, columns], axis=0).clip(1e-300)
            ).max(initial=1e-300)
            (added, high), (_, low) = (moved(columns, x + side * step, columns) for side in (size, -size))
            return replace(
                change, columns=np.concatenate([columns, added]), step=joined(step, (high - low) / (2 * size))
            )
        if origin not in origins:
            added, low = moved(origin.columns, origin.values, origin.columns)
            origins[origin] = Origin(np.concatenate([origin.columns, added]), joined(origin.values, low))
        level = np.array(
            np.broadcast_to(origin.values, (max(len(origin.values), len(step)), len(origin.columns)))
        )
        level[:, np.isin(origin.columns, columns)] += step
        (added, high), (_, low) = (moved(origin.columns, each, columns) for each in (level, origin.values))
        return replace(
            change,
            columns=np.concatenate([columns, added]),
            step=joined(step, high - low),
            origin=origins[origin],
        )

    return replace(scenario, changes=[extended(change) for change in scenario.changes], exog=exog)
