"""The Gaussian multiplier bootstrap of the largest of many statistics.

Everything here works on p-values. A t statistic thus counts as the z statistic with the same p-value, and
joint results agree with the single tests whatever the degrees of freedom.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from semiparsim._typing import FloatArray
from semiparsim.inference.distribution import check_level, two_sided_pvalues
from semiparsim.inference.influence import Estimate

DRAWS = 4999
_BLOCK_CELLS = 2**17
_BLOCK_ROWS = 64


@dataclass(frozen=True)
class Bootstrap:
    """Joint inference on estimates that all have positive, finite standard errors.

    Each result is kept between that of a single test and Bonferroni's, as the exact one is. That
    resolves p-values far below ``1 / draws``.
    """

    seed: int
    draws: int = DRAWS

    def __post_init__(self) -> None:
        if not isinstance(self.draws, int | np.integer) or self.draws < 1:
            raise ValueError(f"draws must be a positive integer; got {self.draws!r}.")

    def single_level(self, estimate: Estimate, alpha: float) -> float:
        """The level for each interval at which all of them together miss with probability `alpha`."""
        check_level(alpha)
        largest = np.concatenate([block.max(axis=0) for block in self._sizes(estimate)])
        level = two_sided_pvalues(np.quantile(largest, [1 - alpha]), np.inf)[0]
        return float(np.clip(level, alpha / len(estimate.values), alpha))

    def step_down(self, estimate: Estimate, pvalues: FloatArray) -> FloatArray:
        """Romano and Wolf's adjusted p-values. The smallest is that of the max-|z| test of all."""
        order = np.argsort(-pvalues, kind="stable")
        ordered = pvalues[order]
        observed = -special.ndtri(ordered / 2)[:, None]
        exceeded = np.ones(len(order))
        for block in self._sizes(estimate.take(order)):
            exceeded += np.count_nonzero(np.maximum.accumulate(block, out=block) >= observed, axis=1)
        stepwise = np.clip(exceeded / (self.draws + 1), ordered, ordered * np.arange(1, len(order) + 1))
        adjusted = np.empty(len(order))
        adjusted[order[::-1]] = np.maximum.accumulate(stepwise[::-1])
        return adjusted

    def _sizes(self, estimate: Estimate) -> Iterator[FloatArray]:
        """Blocks of simulated absolute z statistics, with a row per estimate and a column per draw."""
        loadings = _principal_axes(estimate).T
        # A child stream, since the user may have simulated the data from the same seed.
        rng = np.random.default_rng(self.seed).spawn(1)[0]
        step = max(_BLOCK_ROWS, _BLOCK_CELLS // len(loadings))
        for first in range(0, self.draws, step):
            block = loadings @ rng.standard_normal((min(step, self.draws - first), loadings.shape[1])).T
            yield np.abs(block, out=block)


def _principal_axes(estimate: Estimate) -> FloatArray:
    """The one root of the correlation matrix that no order of rows or columns, and no unit, can change."""
    errors = estimate.standard_errors
    root = estimate.root / errors
    if len(root) > root.shape[1]:
        root = linalg.qr(root, mode="economic")[1]
    variances, vectors = np.linalg.eigh(root @ root.T)
    # Rounding decides how many null directions a root has, and must not shift the stream of draws.
    axes = vectors[:, variances > 1e-10 * variances[-1]].T @ root
    return axes * np.copysign(1, axes @ (estimate.values / errors))[:, None]
