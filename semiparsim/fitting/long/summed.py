"""A fit whose matrices are sums over the rows, and its errors."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from semiparsim._typing import FloatArray
from semiparsim.fitting.local import Functions, Local
from semiparsim.fitting.long.bins import BINS, bin_codes
from semiparsim.fitting.long.blocks import Point
from semiparsim.fitting.long.passes import NOTABLE, Leverage, Spread, Survey
from semiparsim.fitting.long.source import Source, Sums
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.quadratic import LEAST_DISPERSION, Quadratic
from semiparsim.inference.covariance import POWERS, Covariance, gram_root
from semiparsim.inference.influence import MOST_LEVERAGE, Estimate
from semiparsim.terms.scale import enlargement
from semiparsim.terms.term import Terms

# Below this leverage of a cluster, one term of the jackknife's series is off by under 1% of its score.
_HEAVY = 0.1


class Summed(Quadratic):
    """`Linearization` without rows. Its `problem` and `terms` have the bins of the index in their place.

    Penalties allow for robust variances only once `sums` has a meat.
    """

    def __init__(
        self, problem: Problem, terms: Terms, sums: Sums, nobs: int, levels: Sequence[float] | None
    ) -> None:
        self.sums, self.nobs = sums, nobs
        super().__init__(problem, terms, sums["gram"], sums["score"], levels)

    @property
    def weighted(self) -> FloatArray:
        """The variance of the score if the model is right and the dispersion is 1."""
        return self.sums.get("weighted", self.gram)

    def bend(self) -> FloatArray:
        return self.sums.get("bend", 0 * self.gram)

    def fall(self, step: FloatArray) -> float:
        """How much `step` lowers the loss."""
        return float(step @ (2 * self.score - self.gram @ step))

    def spread_pass(self, survey: Survey, source: Source) -> Spread:
        """The pass for the errors, given the `survey` at these terms."""
        kind, on_scale = self.problem.covariance.kind, np.zeros(BINS)
        if not self.index.is_straight:
            order = np.argsort(self.index.u)
            codes = bin_codes(self.index.u[order], *survey.inner)
            on_scale = np.interp(np.arange(BINS), codes, self.index.spreads.influence[order])
        triangle = np.ascontiguousarray(linalg.qr(self.factor.T, mode="r")[0])
        power = POWERS.get(kind, 0 if kind in ("HC1", "nonrobust") else 1)
        return Spread(
            replace(survey, has_bend=True), source.clusters, source.is_weighted, triangle, power, on_scale
        )

    def _noise(self, step: FloatArray, df: float) -> float:
        if self.problem.loss.is_binary:
            return 1.0
        squares = self.sums["squares"]
        # With little noise, the difference would be rounding error.
        return max(max(squares - self.fall(step), 1e-12 * squares) / (self.nobs - df), LEAST_DISPERSION)

    def _robust(
        self, directions: FloatArray, shrinkage: FloatArray, step: FloatArray, df: float
    ) -> FloatArray:
        size, problem = len(directions), self.problem
        found = self._noise(step, df) * np.maximum(_variances(self.weighted, directions), 1)
        if "meat" not in self.sums or (problem.loss.is_binary and not problem.covariance.groups):
            return found
        return np.maximum(found, _variances(self.sums["meat"][:size, :size], directions))


@dataclass(frozen=True)
class SummedLocal(Local[Summed]):
    """An optimum of all columns, with the sums of the `spread` pass that was made next to it."""

    spread: Spread

    @cached_property
    def point(self) -> Point:
        """The optimum."""
        return self.spread.survey.point.at(self.base.terms)

    def estimate(
        self, functions: Functions, source: Source, sums: Sums, on_sampling: FloatArray | None = None
    ) -> tuple[Estimate, float]:
        """`LocalFit.estimate`, and the greatest leverage that a row or cluster has in one direction.

        The functions' own sampling errors are the `Part.sampling` behind `sums`, times `on_sampling`.
        """
        fit, covariance = self.base, self.base.problem.covariance
        gradients, _, on_scale, sizes = self._gradients(functions)
        units, responses = sizes * fit.problem.loss.scale, fit.factor @ self._loadings(gradients)
        sampling = on_scale[None] * enlargement(sums["scale squares"] ** 0.5)
        sampling = sampling if on_sampling is None else np.vstack([sampling, on_sampling / units])
        free, size = fit.nobs - fit.df, len(responses)
        if source.clusters:
            meat, shares, leverage = self._jackknifed(source, sums, responses)
        else:
            meat, leverage = sums["meat"].copy(), max(sums["leverages"])
            shares = (np.hstack([responses[:, :0], *sums["notable"]]).T @ responses) ** 2
        if covariance.kind == "HC1":
            meat[:size] *= np.sqrt(fit.nobs / free)
            meat[:, :size] *= np.sqrt(fit.nobs / free)
        elif covariance.kind == "nonrobust":
            meat = linalg.block_diag(fit.dispersion * fit.weighted, meat[size:, size:])
        estimate = Estimate(functions.values, gram_root(meat) @ np.vstack([responses, sampling]))
        if covariance.kind != "nonrobust":
            expected = fit.dispersion * _variances(fit.weighted, responses)
            whole = np.maximum(expected + _variances(meat[size:, size:], sampling), 1e-300)
            count = 1 / np.square(fit.dispersion * shares / whole).sum(axis=0).clip(1e-100)
            estimate = covariance.counted(
                estimate, expected, count, free, is_known=fit.problem.loss.is_binary
            )
        root = np.vstack([estimate.root, self._bias_root @ gradients.T]) * units
        return replace(estimate, root=root), leverage

    def _jackknifed(
        self, source: Source, sums: Sums, responses: FloatArray
    ) -> tuple[FloatArray, FloatArray, float]:
        """The meat, the notable clusters' parts in each variance, and the greatest leverage.

        Leaving out a cluster with score s and Gram matrix G turns s into ``(I - G H^-1)^-1 s``.
        """
        factor, size, pooled = self.base.factor, len(responses), sums["pooled"].sums
        scores, leverages = pooled[:, :-1], pooled[:, -1]
        notable, shares, most = np.flatnonzero(leverages > NOTABLE), responses[:0], 0.0
        if len(notable):
            is_heavy, whitened = leverages[notable] > _HEAVY, scores[notable, :size] @ factor
            heavy, codes = np.where(is_heavy, np.cumsum(is_heavy) - 1, -1), sums["pooled"].codes[notable]
            found = source.total(
                operator.call,
                Leverage(self.point, codes, whitened @ factor.T, heavy, np.ascontiguousarray(responses.T)),
            )
            values, vectors = np.linalg.eigh(factor.T @ found["grams"] @ factor)
            gains = np.where(values < MOST_LEVERAGE, 1 / (1 - np.minimum(values, MOST_LEVERAGE)), 0)
            along = gains * np.einsum("gk,gkj->gj", whitened[is_heavy], vectors)
            moves = np.einsum("gkj,gj->gk", vectors, along) @ factor.T
            found["own"][is_heavy] = np.einsum("gkj,gj->gk", found["grams"], moves)
            scores, shares, most = scores.copy(), found["shares"], values.max(initial=0)
            scores[notable, :size] += found["own"]
        shrink = np.where(np.arange(scores.shape[1]) < size, np.sqrt(1 - 1 / source.clusters), 1)
        return scores.T @ scores * np.outer(shrink, shrink), shares, most


def with_meat(sums: Sums) -> Sums:
    """The `sums` of a `Spread` pass, with a meat also if they are by cluster."""
    if "pooled" not in sums:
        return sums
    scores = sums["pooled"].sums[:, : len(sums["score"])]
    return sums | {"meat": scores.T @ scores}


def in_units(sums: Sums, units: FloatArray) -> Sums:
    """`sums` for a Jacobian whose columns are multiplied by `units`."""

    def padded(size: int) -> FloatArray:
        return np.pad(units, (0, size - len(units)), constant_values=1)

    squares = {name: padded(len(sums[name])) for name in {"gram", "bend", "weighted", "meat"} & set(sums)}
    sums = sums | {name: sums[name] * np.outer(each, each) for name, each in squares.items()}
    if "pooled" in sums:
        pooled = sums["pooled"]
        sums["pooled"] = replace(pooled, sums=pooled.sums * padded(pooled.sums.shape[1]))
    notable = [rows * units[:, None] for rows in sums.get("notable", [])]
    return sums | {"score": sums["score"] * units, "notable": notable}


def without_rows(covariance: Covariance, clusters: int) -> Covariance:
    """`covariance` for one row of each cluster."""
    return replace(covariance, groups=(np.arange(clusters),) if clusters else ())


def _variances(covariance: FloatArray, directions: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", covariance @ directions, directions)
