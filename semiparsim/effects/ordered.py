"""Functions of an ordered fit: those of each category's probability, and the thresholds."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.inputs import Inputs, MeanFunction
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.fitting.state import Quantities
from semiparsim.inference.influence import Influence
from semiparsim.losses.ordered import Ordered


@dataclass(frozen=True)
class _Category(Ordered):
    """The family whose mean is one category's probability."""

    code: int = 0

    def mean(self, predictor: FloatArray) -> FloatArray:
        return self.between(*self._gaps(predictor))

    def derivatives(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        lower, upper = map(self.density, self._gaps(predictor))
        slopes, bends = np.subtract(lower, upper)
        return self.mean(predictor), slopes, bends

    def _gaps(self, predictor: FloatArray) -> list[FloatArray]:
        return [predictor - cut for cut in self.cuts[self.code : self.code + 2]]


@dataclass(frozen=True)
class ByCategory:
    """`quantities` of each category's probability in turn. They may read only the local fit's mean."""

    quantities: Quantities

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        family = cast(Ordered, local.mean.family)
        parts = [self._of(local.mean, inputs, code) for code in range(len(family.thresholds) + 1)]

        def stacked(name: str, axis: int = 0) -> Any:
            own = [getattr(part, name) for part in parts]
            if sparse.issparse(own[0]):
                return (sparse.hstack if axis else sparse.vstack)(own, "csr")
            return None if own[0] is None else np.concatenate(own, axis)

        return Functions._make(stacked(name, int(name == "sampling")) for name in Functions._fields)

    def touching(self, columns: IntArray) -> BoolArray:
        """Only the bootstrap asks, and it takes no ordered outcome."""
        raise NotImplementedError

    def _of(self, mean: MeanFunction, inputs: Inputs, code: int) -> Functions:
        """A category has two thresholds, and raising both is lowering the link. The rest is a difference."""
        family = _Category(**vars(mean.family), code=code)
        count = len(family.thresholds)

        def at(step: FloatArray) -> Functions:
            moved = SimpleNamespace(mean=replace(mean, family=family.moved(step)))
            return self.quantities(cast(LocalFit, moved), inputs)

        found = at(np.zeros(count))
        gradients, upper = np.zeros((len(found.values), count)), min(code, count - 1)
        if 0 < code < count:
            step = 1e-6 * (np.arange(count) == code - 1)
            gradients[:, code - 1] = (at(step).values - found.values) / 1e-6
        gradients[:, upper] = -np.asarray(found.on_link).sum(axis=1) - gradients.sum(axis=1)
        return found._replace(on_thresholds=gradients)


class Cutpoints:
    """The thresholds, on a predictor that equals ``x'b`` at the means of the columns."""

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        mean, origin = local.mean, np.zeros(1)
        ones, parts = np.ones(len(cast(Ordered, mean.family).thresholds)), mean.center * mean.coefficients
        level = parts.sum() + mean.offset_center - mean.spline(origin)
        return Functions(
            cast(Ordered, mean.family).thresholds + level,
            np.outer(ones, mean.center),
            -np.outer(ones, mean.spline.basis(origin)),
            ones * parts[~mean.linear].sum(),
            on_thresholds=np.diag(ones),
        )

    def touching(self, columns: IntArray) -> BoolArray:
        """Only the bootstrap asks, and it takes no ordered outcome."""
        raise NotImplementedError


def chance_errors(local: LocalFit, exog: FloatArray, baseline: Baseline, errors: FloatArray) -> FloatArray:
    """The delta method's error of each category's probability at some rows. `errors` are the predictor's.

    Those hold the thresholds fixed. So the thresholds' error is added, with the move that it causes in the
    other parameters.
    """
    mean, fit, thresholds = local.mean, local.wider, local.thresholds
    assert thresholds is not None
    index, family = mean.index(exog), cast(Ordered, mean.family)
    on_columns = (exog - mean.center) * np.where(mean.linear, 1, mean.spline(index, 1)[:, None])
    gradients = local.in_parameters(local.recoding.gradients(on_columns), mean.spline.basis(index))
    follows = gradients @ fit.factor @ (fit.hat_root.T @ thresholds.columns)
    none = np.zeros((len(fit.root), 1))
    count = len(family.thresholds)
    influence = thresholds.added(Influence(none, np.zeros((1, count))), np.eye(count))[0]
    root = fit.problem.covariance.root(influence, local.residuals)
    densities = family.density(np.subtract.outer(mean.predictor(exog, baseline), family.cuts))[0]
    slopes, own = -np.diff(densities), np.pad(root, [(0, 0), (1, 1)])
    moves = np.diff(densities[:, None] * own) - slopes[:, None] * (follows @ root.T)[..., None]
    return np.hypot(slopes * errors[:, None], np.linalg.norm(moves, axis=1))
