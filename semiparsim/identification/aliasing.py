"""Columns that carry no information of their own, and columns with few values. Arrays only."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.frames.convert import BLOCK_CELLS

MAX_DISCRETE_VALUES = 5
# A column repeats others if they leave less than this share of its variance; a Gram matrix resolves no less.
_TOLERANCE = 1e-12
_SKETCH_SIZE = 12
# Linear combinations are sought while the Gram matrix costs at most this many products, or is this narrow.
_GRAM_BUDGET = 4e10
_NARROW = 500


def find_aliased(exog: FloatArray, names: Sequence[str], among: BoolArray) -> dict[int, str]:
    """Of the columns `among`, those that are constant or repeat earlier ones, each with the reason.

    Copies up to scale and origin are found at any width. Linear combinations are found when there are fewer
    columns than rows; otherwise every column is one.
    """
    low, high = exog.min(axis=0), exog.max(axis=0)
    span = high - low
    constant = span <= 4 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
    reasons = dict.fromkeys(np.flatnonzero(constant & among).tolist(), "is constant")
    span[constant] = np.inf
    live = among & ~constant
    for copy, original in _copies(exog, low, span, np.flatnonzero(live)):
        reasons[copy], live[copy] = f"repeats {names[original]!r}", False
    n, columns = len(exog), np.flatnonzero(live)
    if 2 < len(columns) < n and (len(columns) <= _NARROW or n * len(columns) ** 2 <= _GRAM_BUDGET):
        for column, parts in _combinations(_correlations(exog, low, span, columns)):
            parents = listing((names[j] for j in columns[parts]), 4)
            reasons[int(columns[column])] = f"is a linear combination of {parents}"
    return reasons


def find_discrete(exog: FloatArray) -> BoolArray:
    """The columns with at most `MAX_DISCRETE_VALUES` distinct values."""
    discrete = _has_few_values(exog[:: max(1, len(exog) // 16)])  # a few rows settle the continuous columns
    suspects, step = np.flatnonzero(discrete), max(1, BLOCK_CELLS // len(exog))
    for first in range(0, len(suspects), step):
        columns = suspects[first : first + step]
        discrete[columns] = _has_few_values(exog[:, columns])
    return discrete


def _has_few_values(block: FloatArray) -> BoolArray:
    ordered = np.sort(block, axis=0)
    return (ordered[1:] != ordered[:-1]).sum(axis=0) < MAX_DISCRETE_VALUES


def _unit_blocks(exog: FloatArray, low: FloatArray, span: FloatArray) -> Iterator[FloatArray]:
    """Runs of rows, with each column mapped to [0, 1] so that neither offset nor scale costs precision."""
    step = max(16, BLOCK_CELLS // 8 // exog.shape[1])
    for first in range(0, len(exog), step):
        block = exog[first : first + step] - low
        block /= span
        yield block


def _copies(
    exog: FloatArray, low: FloatArray, span: FloatArray, columns: IntArray
) -> Iterator[tuple[int, int]]:
    """Pairs of a column and the earlier one that it repeats.

    Copies have the same random projections, up to sign, so they are neighbours once sorted by one of them.
    """
    rng = np.random.default_rng(0)
    sketch, sums, shifts = np.zeros((_SKETCH_SIZE, len(low))), np.zeros(len(low)), np.zeros(_SKETCH_SIZE)
    for block in _unit_blocks(exog, low, span):
        directions = rng.random((_SKETCH_SIZE, len(block))) - 0.5
        sketch += directions @ block
        sums += block.sum(axis=0)
        shifts += directions.sum(axis=1)
    sketch = (sketch - np.outer(shifts, sums / len(exog)))[:, columns]
    sketch = np.abs(sketch / np.linalg.norm(sketch, axis=0))
    order = np.argsort(sketch[0])
    sketch, columns, reach = sketch[:, order], columns[order], 10 * np.sqrt(_TOLERANCE)
    # Split the runs of near ties by each further projection, until only copies are left together.
    group = np.zeros(len(columns), dtype=int)
    for k in range(_SKETCH_SIZE):
        order = np.lexsort((sketch[k], group))
        sketch, columns, group = sketch[:, order], columns[order], group[order]
        group = np.cumsum((np.diff(sketch[k], prepend=-1) > reach) | (np.diff(group, prepend=-1) != 0))
        shared = np.bincount(group)[group] > 1
        if not shared.any():
            return
        sketch, columns, group = sketch[:, shared], columns[shared], group[shared]
    for members in np.split(columns, np.flatnonzero(np.diff(group)) + 1):
        yield from _confirm_copies(exog, low, span, np.sort(members))


def _confirm_copies(
    exog: FloatArray, low: FloatArray, span: FloatArray, members: IntArray
) -> Iterator[tuple[int, int]]:
    while len(members) > 1:
        block = (exog[:, members] - low[members]) / span[members]
        block -= block.mean(axis=0)
        block /= np.linalg.norm(block, axis=0)
        block -= np.outer(block[:, 0], block[:, 0] @ block)
        same = np.einsum("ij,ij->j", block, block)[1:] < _TOLERANCE
        yield from ((int(copy), int(members[0])) for copy in members[1:][same])
        members = members[1:][~same]


def _correlations(exog: FloatArray, low: FloatArray, span: FloatArray, columns: IntArray) -> FloatArray:
    # Near the means is enough: what is left of them is removed afterwards.
    center = low + (exog[:: max(1, len(exog) // 256)] - low).mean(axis=0)
    gram, sums = np.zeros((len(columns), len(columns))), np.zeros(len(columns))
    for block in _unit_blocks(exog, center, span):
        block = block if len(columns) == len(low) else block[:, columns]
        gram += block.T @ block
        sums += block.sum(axis=0)
    gram -= np.outer(sums, sums / len(exog))
    scale = np.sqrt(np.diag(gram))
    return gram / np.outer(scale, scale)


def _combinations(correlations: FloatArray) -> Iterator[tuple[int, IntArray]]:
    """Each column that the earlier ones span, with those that it needs: Cholesky, skipping it."""
    factor, failed = linalg.lapack.dpotrf(correlations, lower=True)
    if not failed and np.diag(factor).min() ** 2 > np.sqrt(_TOLERANCE):
        return
    size = len(correlations)
    factor, kept = np.zeros((size, size)), np.zeros(size, dtype=bool)
    for j in range(size):
        remainder = correlations[j:, j] - factor[j:, :j] @ factor[j, :j]
        if remainder[0] < np.sqrt(_TOLERANCE):
            weights = linalg.solve_triangular(
                factor[np.ix_(kept, kept)], factor[j, kept], lower=True, trans="T"
            )
            # Rounding error grows with the weights of the combination.
            if remainder[0] < max(_TOLERANCE, 1e-15 * (weights @ weights)):
                yield j, np.flatnonzero(kept)[np.abs(weights) > 1e-6 * np.abs(weights).max()]
                continue
        factor[j:, j], kept[j] = remainder / np.sqrt(remainder[0]), True
