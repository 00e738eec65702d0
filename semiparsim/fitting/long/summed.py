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
from semiparsim.fitting.long.source import ByCluster, Source, Sums
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.quadratic import Quadratic
from semiparsim.inference.covariance import Covariance, combined, gram_root
from semiparsim.inference.influence import MOST_LEVERAGE, Estimate
from semiparsim.losses.family import RESOLUTION
from semiparsim.terms.scale import enlargement
from semiparsim.terms.term import Terms

# Below this leverage of a cluster, one term of the jackknife's series is off by under 1% of its score.
_HEAVY = 0.1


class Summed(Quadratic):
    """`Linearization` without rows. Its `problem` and `terms` have the bins of the index in their place.

    Penalties allow for robust variances only once `sums` has a meat.
    """

    def __init__(
        self, problem: Problem, terms: Terms, sums: Sums, source: Source, levels: Sequence[float] | None
    ) -> None:
        self.sums, self.source, self.nobs, self.projector = sums, source, source.nobs, source.projector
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

    def spread_pass(self, survey: Survey) -> Spread:
        """The pass for the errors, given the `survey` at these terms."""
        covariance, on_scale = self.problem.covariance, np.zeros(BINS)
        if not self.index.is_straight:
            order = np.argsort(self.index.u)
            codes = bin_codes(self.index.u[order], *survey.inner)
            on_scale = np.interp(np.arange(BINS), codes, self.index.spreads.influence[order])
        triangle = np.ascontiguousarray(linalg.qr(self.factor.T, mode="r")[0])
        power = covariance.power(self.df / self.nobs)
        return replace(self.tuning_pass(survey), triangle=triangle, power=power, on_scale=on_scale)

    def tuning_pass(self, survey: Survey) -> Spread:
        """The same without leverages, which is enough to choose penalties."""
        source, lags = self.source, self.problem.covariance.maxlags
        lags = 0 if source.clusters else lags
        return Spread(replace(survey, has_bend=True), source.clusters, source.is_weighted, lags)

    def _noise(self, step: FloatArray, df: float) -> float:
        if self.problem.loss.is_binary:
            return 1.0
        squares = self.sums["squares"]
        # With little noise, the difference would be rounding error.
        return max(max(squares - self.fall(step), 1e-12 * squares) / (self.nobs - df), RESOLUTION**2)

    def _robust(
        self, directions: FloatArray, shrinkage: FloatArray, step: FloatArray, df: float
    ) -> FloatArray:
        size, problem = len(directions), self.problem
        found = self._noise(step, df) * np.maximum(_variances(self.weighted, directions), 1)
        if "meat" not in self.sums or problem.has_known_variance:
            return found
        # Penalties allow for the mean leverage, with that of all fixed effects, whatever the errors do.
        factor = self.sums["kept"] / max(self.nobs - df, 0.1 * self.nobs)
        return np.maximum(found, factor * _variances(self.sums["meat"][:size, :size], directions))


@dataclass(frozen=True)
class SummedLocal(Local[Summed]):
    """An optimum of all columns, with the sums of the `spread` pass that was made next to it."""

    spread: Spread

    @cached_property
    def point(self) -> Point:
        """The optimum."""
        return self.spread.survey.point.at(self.base.terms)

    @cached_property
    def source(self) -> Source:
        """The rows at the optimum."""
        return self.base.source.at(self.point)

    def estimate(
        self, functions: Functions, sums: Sums, on_sampling: FloatArray | None = None
    ) -> tuple[Estimate, float]:
        """`LocalFit.estimate`, and the greatest leverage that a row or cluster has in one direction.

        The functions' own sampling errors are the `Part.sampling` behind `sums`, times `on_sampling`.
        """
        fit, covariance = self.base, self.base.problem.covariance
        gradients, _, on_scale, sizes = self._gradients(functions)
        units, responses = sizes * fit.problem.loss.scale, fit.factor @ self._loadings(gradients)
        sampling = on_scale[None] * enlargement(sums["scale squares"] ** 0.5)
        sampling = sampling if on_sampling is None else np.vstack([sampling, on_sampling / units])
        ways = [self._meat(self.source, sums, responses)]
        for source in self.source.other_ways():
            spread = replace(self.again(), clusters=source.clusters)
            ways.append(self._meat(source, source.total(operator.call, spread), responses))
        meats, shares, leverages = zip(*ways, strict=True)
        roots = [gram_root(meat) @ np.vstack([responses, sampling]) for meat in meats]
        estimate, size = Estimate(functions.values, combined(roots)), len(responses)
        if covariance.kind != "nonrobust":
            expected = fit.dispersion * _variances(fit.weighted, responses)
            whole = np.maximum(expected + _variances(meats[-1][size:, size:], sampling), 1e-300)
            squares = np.max(
                [np.square(fit.dispersion * each / whole).sum(axis=0) for each in shares], axis=0
            )
            count, is_known = 1 / squares.clip(1e-100), fit.problem.loss.is_binary
            estimate = covariance.counted(estimate, expected, count, fit.nobs - fit.df, is_known=is_known)
        root = np.vstack([estimate.root, self._bias_root @ gradients.T]) * units
        return replace(estimate, root=root), max(leverages)

    def again(self) -> Spread:
        """The pass for the errors, at the optimum itself."""
        return replace(self.spread, survey=replace(self.spread.survey, point=self.point, has_bend=False))

    def _meat(
        self, source: Source, sums: Sums, responses: FloatArray
    ) -> tuple[FloatArray, FloatArray, float]:
        """The meat, the notable rows' or clusters' parts in each variance, and the greatest leverage."""
        fit, size, covariance = self.base, len(responses), self.base.problem.covariance
        if source.clusters:
            scores, shares, leverage = self._jackknifed(source, sums["pooled"], responses)
            meat, factor = _meat_of(scores, covariance), 1 - 1 / source.clusters
        else:
            meat, leverage = sums["meat"], max(sums["leverages"])
            shares = (np.hstack([responses[:, :0], *sums["notable"]]).T @ responses) ** 2
            factor = fit.nobs / (fit.nobs - fit.df) if covariance.kind == "HC1" else 1
        if covariance.kind == "nonrobust":
            meat = linalg.block_diag(fit.dispersion * fit.weighted, meat[size:, size:])
        roots = np.where(np.arange(len(meat)) < size, np.sqrt(factor), 1)
        return meat * np.outer(roots, roots), shares, leverage

    def _jackknifed(
        self, source: Source, pooled: ByCluster, responses: FloatArray
    ) -> tuple[FloatArray, FloatArray, float]:
        """`_meat`, with each cluster's score in place of the meat.

        Leaving out a cluster with score s and Gram matrix G turns s into ``(I - G H^-1)^-1 s``. That is a
        power series, of which light clusters get the first term; or for the textbook's digits, several.
        """
        factor, size, is_textbook = self.base.factor, len(responses), self.base.problem.covariance.is_textbook
        scores, leverages = pooled.sums[:, :-1], pooled.sums[:, -1]
        if not len(notable := np.flatnonzero(leverages > (0 if is_textbook else NOTABLE))):
            return scores, responses[:0], 0.0
        is_heavy, whitened = leverages[notable] > _HEAVY, scores[notable, :size] @ factor
        heavy = np.where(is_heavy, np.cumsum(is_heavy) - 1, -1)
        task = Leverage(self.point, pooled.codes[notable], whitened @ factor.T, heavy, responses.T.copy())
        found, scores = source.total(operator.call, task), scores.copy()
        values, vectors = np.linalg.eigh(factor.T @ found["grams"] @ factor)
        gains = np.where(values < MOST_LEVERAGE, 1 / (1 - np.minimum(values, MOST_LEVERAGE)), 0)
        along = gains * np.einsum("gk,gkj->gj", whitened[is_heavy], vectors)
        moves = np.einsum("gkj,gj->gk", vectors, along) @ factor.T
        scores[notable[is_heavy], :size] += np.einsum("gkj,gj->gk", found["grams"], moves)
        term, rate = found["own"] * ~is_heavy[:, None], leverages[notable[~is_heavy]].max(initial=0)
        scores[notable, :size] += term
        task = replace(task, heavy=np.full(len(heavy), -1), responses=task.responses[:0])
        while is_textbook and rate * np.linalg.norm(term @ factor) > 1e-6 * np.linalg.norm(whitened):
            term = source.total(operator.call, replace(task, moves=term @ factor @ factor.T))["own"]
            scores[notable, :size] += term
        return scores, found["shares"], values.max(initial=0)


def with_meat(sums: Sums, covariance: Covariance) -> Sums:
    """The `sums` of a `Spread` pass, with a meat also if they are by cluster."""
    return sums | {"meat": _meat_of(sums["pooled"].sums[:, :-1], covariance)} if "pooled" in sums else sums


def _meat_of(scores: FloatArray, covariance: Covariance) -> FloatArray:
    """From a row for each cluster; or for each period, if there are lags."""
    pooled = Covariance(maxlags=covariance.maxlags).pool(scores)
    return pooled.T @ pooled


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


def _variances(covariance: FloatArray, directions: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", covariance @ directions, directions)
