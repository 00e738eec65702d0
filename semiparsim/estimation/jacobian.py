"""How the fit moves with the coefficients when the link follows."""

from collections.abc import Iterator

import numpy as np

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.estimation.link import LinkFit
from semiparsim.inference.influence import MOST_LEVERAGE

_BLOCK_CELLS = 2**19


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices of one side of a matrix, small enough that temporaries stay in cache."""
    step = max(16, _BLOCK_CELLS // max(width, 1))
    return (slice(first, first + step) for first in range(0, length, step))


def inverse_gram(gram: FloatArray) -> FloatArray:
    """The inverse of a Gram matrix, with a ridge just large enough for collinear columns."""
    size = np.sqrt(np.maximum(np.diagonal(gram), 1e-300))
    scale = np.outer(size, size)
    return np.linalg.inv(gram / scale + 1e-11 * np.eye(len(gram))) / scale


class Jacobian:
    """``G = (I - H)[m'(u)(x - u c')] + (eta - mean eta) c'``: a turn of the index plus a stretch.

    A column outside the link has slope 1 and no turn of its own, and c is then its regression on eta:
    the stretch that keeps the link's spread, and so the other coefficients, unchanged.
    G is a row scaling of x less a matrix of low rank, and is formed only in the parts asked for.
    """

    def __init__(self, fit: LinkFit) -> None:
        working, smoother = fit.working, fit.smoother
        self._root, self._shrinkage = working.root, smoother.shrinkage
        self._basis = smoother.basis
        index = working.centered(fit.index)
        self._stretch = working.centered(working.predictor - fit.offset)
        spread = index @ index
        self.unit_stretch = self._stretch / (np.linalg.norm(self._stretch) if spread else np.inf)
        self.slope = working.root * fit.slope(fit.index)
        self._on_index = working.root * index / (spread or 1)
        self._on_curve = working.root * self._stretch / (spread or np.inf)
        turn = self.slope * fit.index
        self._outside = self._stretch - turn + self._basis @ (self._shrinkage * (turn @ self._basis))

    def form(self, x: FloatArray, linear: BoolArray, out: FloatArray | None = None) -> FloatArray:
        """The columns of G for the columns `x`; `out` may be `x` itself."""
        out = np.empty_like(x) if out is None else out
        for rows, block in self._row_blocks(x, linear):
            out[rows] = block
        return out

    def normal_equations(
        self, x: FloatArray, linear: BoolArray, residuals: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """``G'G`` and ``G'residuals``, without holding G."""
        gram, score = np.zeros((x.shape[1],) * 2), np.zeros(x.shape[1])
        for rows, block in self._row_blocks(x, linear):
            gram += block.T @ block
            score += residuals[rows] @ block
        return gram, score

    def leverage(self, x: FloatArray, linear: BoolArray) -> FloatArray:
        """The diagonal of the hat matrix of link and columns together."""
        inverse = inverse_gram(self.normal_equations(x, linear, self._root)[0])
        leverage = np.einsum("ij,j,ij->i", self._basis, self._shrinkage, self._basis)
        leverage -= self.unit_stretch**2  # it lies in the link's span, and must not count twice
        for rows, block in self._row_blocks(x, linear):
            leverage[rows] += np.einsum("ij,ij->i", block @ inverse, block)
        return np.clip(leverage, 0, MOST_LEVERAGE)

    def _row_blocks(self, x: FloatArray, linear: BoolArray) -> Iterator[tuple[slice, FloatArray]]:
        loadings = np.zeros((self._basis.shape[1] + 2, x.shape[1]))
        loadings[:-2] = (self._basis * self.slope[:, None]).T @ x
        loadings[-2] = self._on_index @ x
        if has_linear := linear.any():
            outside = x[:, linear]
            loadings[:-2, linear] = (self._basis * self._root[:, None]).T @ outside
            loadings[-2, linear] = 0
            loadings[-1, linear] = self._on_curve @ outside
        loadings[:-2] *= -self._shrinkage[:, None]
        for rows in blocks(*x.shape):
            factors = np.column_stack([self._basis[rows], self._outside[rows], self._stretch[rows]])
            block = (loadings.T @ factors.T).T  # column-major, like x
            if has_linear:
                block += x[rows] * np.where(linear, self._root[rows, None], self.slope[rows, None])
            else:
                block += x[rows] * self.slope[rows, None]
            yield rows, block
