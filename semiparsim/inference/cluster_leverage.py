"""Powers of one less each cluster's own block of the hat matrix, which undo what a fit absorbs of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.stats.absorption import renumbered
from semiparsim.stats.pooling import sum_by
from semiparsim.stats.products import dot_by

# Below this norm of a block, the binomial series is quicker than its eigenvectors.
_LIGHT = 1 / 3


@dataclass(frozen=True)
class OwnBlocks:
    """The hat matrix's block for each cluster, as rows, eigenvalues and eigenvectors, batched by size.

    Light clusters, as nearly all are, need no decomposition. A block's trace bounds its eigenvalues, and so
    does the root of its sum of squares, which is tighter but needs the block.
    """

    batches: Sequence[tuple[IntArray, FloatArray, FloatArray]]
    hat_root: FloatArray
    codes: IntArray
    is_light: BoolArray  # of each row's cluster

    @classmethod
    def of(cls, hat_root: Any, codes: IntArray) -> OwnBlocks:
        """For the hat matrix ``hat_root @ hat_root.T``, and each row's cluster."""
        sizes = np.bincount(codes)
        is_light = np.bincount(codes, np.einsum("ij,ij->i", hat_root, hat_root)) < _LIGHT
        heavy = np.flatnonzero(~is_light[codes])
        order, batches, first = heavy[np.lexsort((codes[heavy], sizes[codes[heavy]]))], [], 0
        for size, count in zip(*np.unique(sizes[~is_light], return_counts=True), strict=True):
            rows = order[first : first + size * count].reshape(count, size)
            first += size * count
            block = hat_root[rows]
            is_wide = size <= block.shape[2]  # the smaller of the two Gram matrices has the same eigenvalues
            gram = block @ block.mT if is_wide else block.mT @ block
            is_light[codes[rows[:, 0]]] = light = np.einsum("gij,gij->g", gram, gram) < _LIGHT**2
            shares, vectors = np.linalg.eigh(gram[~light])
            if not is_wide:
                vectors = block[~light] @ vectors / np.sqrt(np.maximum(shares, 1e-12))[:, None, :]
            batches.append((rows[~light], shares, vectors))
        return cls(batches, hat_root, codes, is_light[codes])

    @property
    def nested(self) -> int:
        """How many directions lie within one cluster, as its own dummy does. They have no residual."""
        return sum(int(np.count_nonzero(shares >= MOST_LEVERAGE)) for _, shares, _ in self.batches)

    def enlarged(self, values: FloatArray, power: float) -> FloatArray:
        """Each cluster's `values` times ``(I - H_gg) ** -power``, but for the nested directions.

        The k-th term of the series is the one before it times ``H_gg (power + k - 1) / k``. Most clusters
        need only a few terms, so those that are done are dropped whenever they hold half of the rows.
        """
        result, term, k = values.copy(), values * self.is_light, 0
        places, codes, negligible = np.arange(len(term)), self.codes, 1e-10 * np.abs(term).max()
        root = np.ascontiguousarray(self.hat_root)  # its rows are read whole
        while (is_open := (np.bincount(codes, np.abs(term) > negligible) > 0)[codes]).any():
            if is_open.mean() < 0.5:
                places, root, term = places[is_open], root[is_open], term[is_open]
                codes = renumbered(codes[is_open])
            k += 1
            term = dot_by(codes, root.T, sum_by(codes, root, term * (power + k - 1) / k))
            result[places] += term
        for rows, shares, vectors in self.batches:
            gain = (1 - np.where(shares < MOST_LEVERAGE, shares, 0)) ** -power - 1
            result[rows] += np.einsum(
                "gik,gk->gi", vectors, gain * np.einsum("gik,gi->gk", vectors, values[rows])
            )
        return result
