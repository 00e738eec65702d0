"""A ridge regression on a polynomial of the leading covariates, for what an index misses."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.blocks import blocks
from semiparsim.stats.moments import standardize

_MOST_LINEAR, _MOST_SQUARED, _MOST_CUBED = 100, 15, 6  # covariates
_LONG = 50_000  # rows, beyond which only the cubed covariates are squared, to save memory
_REACH = 2.0  # standard deviations, at which a covariate's part in the products levels off
_LEAST_DF, _MOST_DF = 0.15, 0.75  # that the lighter penalty leaves for each row, up to this for each column
_CURVED_SCALES = (0.03, 0.3, 1.0)  # the prior deviation of a product's coefficient, over a covariate's


class Ridge(NamedTuple):
    """The `coefficients` that predict best, and the linear map of a fit with a lighter penalty."""

    coefficients: FloatArray
    factor: FloatArray  # a root of the inverse of the penalised Gram matrix
    design: FloatArray  # the weighted rows
    bias_root: FloatArray  # of the coefficients' squared bias, as the penalty's prior expects it


@dataclass(frozen=True)
class Polynomial:
    """A constant, then covariates, and from column `straight` on their products of two and three."""

    x: FloatArray
    straight: int

    @classmethod
    def of(cls, covariates: FloatArray, coefficients: FloatArray, weights: FloatArray) -> Polynomial:
        """The covariates are ranked by their standardised `coefficients`, which have a row for each model."""
        (x, _, spreads), n = standardize(covariates, weights), len(weights)
        sizes = np.abs(coefficients * spreads)
        sizes = (sizes / np.maximum(sizes.max(axis=1, keepdims=True, initial=0), 1e-300)).sum(axis=0)
        count = len(sizes) if len(sizes) <= _MOST_LINEAR else min(int(np.count_nonzero(sizes)), _MOST_LINEAR)
        x = x[:, np.argsort(-sizes, kind="stable")[:count]]
        squared = min(_MOST_SQUARED if n < _LONG else _MOST_CUBED, int(np.sqrt(n / 4)))
        bounded = np.tanh(x[:, :squared] / _REACH)
        chosen = [
            each
            for degree, most in enumerate([squared, squared, _MOST_CUBED], 1)
            for each in itertools.combinations_with_replacement(range(min(most, bounded.shape[1])), degree)
        ]
        found = np.ones((n, 1 + count + len(chosen)), order="F")
        found[:, 1 : 1 + count], products = x, found[:, 1 + count :]
        columns: dict[tuple[int, ...], FloatArray] = {(): found[:, 0]}
        for each, column in zip(chosen, products.T, strict=True):
            columns[each] = np.multiply(columns[each[:-1]], bounded[:, each[-1]], out=column)
        for part in blocks(len(chosen), n):
            products[:, part] = standardize(products[:, part], weights).values
        return cls(found, 1 + count)

    def ridge(self, rows: IntArray, root: FloatArray, residuals: FloatArray, is_binary: bool) -> Ridge:
        """Regress Pearson's `residuals` of some `rows`, whose working weights have this `root`.

        The constant is free. The covariates have one penalty and the products another, and the two maximise
        the restricted likelihood. What they shrink away would still bias an average effect, so the lighter
        penalty leaves at least a fixed number of degrees of freedom a row.
        """
        design, straight = self.x.T.take(rows, axis=1).T, self.straight
        design *= root[:, None]
        gram, score, count = design.T @ design, residuals @ design, max(len(design) - 1, 1)
        length = np.sqrt(gram[0, 0])
        along, level = gram[0, 1:] / length, score[0] / length
        gram, score = gram[1:, 1:] - np.outer(along, along), score[1:] - along * level
        squares, found = residuals @ residuals - level**2, []
        penalties = length**2 * np.geomspace(1e-4, 1e4, 33)
        for curved in _CURVED_SCALES:
            scales = np.where(np.arange(1, len(score) + 1) < straight, 1, curved)
            sizes, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
            vectors *= scales[:, None]
            totals = np.maximum(sizes, 0) + penalties[:, None]
            left = np.maximum(squares - ((score @ vectors) ** 2 / totals).sum(axis=1), 1e-300)
            losses = (left if is_binary else count * np.log(left)) + np.log(totals / penalties[:, None]).sum(
                axis=1
            )
            found.append((losses.min(), losses.argmin(), left[losses.argmin()], vectors, totals))
        _, best, left, vectors, totals = min(found, key=lambda each: each[0])
        df = (1 - penalties[:, None] / totals).sum(axis=1)
        light = min(best, max(np.count_nonzero(df >= min(_LEAST_DF * count, _MOST_DF * len(score))) - 1, 0))
        deviation = np.sqrt((1 if is_binary else left / count) / penalties[best])
        directions = np.vstack([-along @ vectors / length, vectors])
        constant = np.eye(len(directions), 1) / length
        factor = np.hstack([constant, directions / np.sqrt(totals[light])])
        return Ridge(
            constant[:, 0] * level + directions @ (score @ vectors / totals[best]),
            factor,
            design,
            (directions * deviation * penalties[light] / totals[light]).T,
        )
