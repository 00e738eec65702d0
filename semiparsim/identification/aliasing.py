"""Columns that carry no information of their own, and columns with few values. Arrays only."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.frames.convert import BLOCK_CELLS
from semiparsim.sample import LONG_ROWS

MAX_DISCRETE_VALUES = 5
MOST_COLUMNS_PER_ROW = 0.75  # that are fitted together, without assuming sparsity
# A column repeats others if they leave less than this share of its spread: the precision of Stata's floats.
_TOLERANCE = 1e-6
_ROUNDING = 32 * np.finfo(float).eps
_SKETCH_SIZE = 12
# Linear combinations are sought while the Gram matrix costs at most this many products, or is this narrow.
_GRAM_BUDGET = 4e10
_NARROW = 500


@dataclass(frozen=True)
class Combination:
    """What an aliased column equals, up to a constant: its `parents` times `weights`."""

    parents: IntArray
    weights: FloatArray


@dataclass(frozen=True)
class Span:
    """Some columns of a design, split into independent ones and combinations of those."""

    columns: IntArray  # the independent ones
    aliased: dict[int, Combination]
    center: FloatArray  # the means of `columns`
    root: FloatArray | None  # R in the QR factorisation of the centred `columns`; None if they are too many

    @cached_property
    def whitener(self) -> FloatArray:
        """The centred `columns` times this are orthonormal."""
        return linalg.lapack.dtrtri(self.root)[0]

    def orthonormal(self, exog: FloatArray, rows: IntArray | slice) -> FloatArray:
        """Some rows of an orthonormal basis of `columns` and, last, the constant."""
        basis = (exog[rows][:, self.columns] - self.center) @ self.whitener
        return np.column_stack([basis, np.full(len(basis), len(exog) ** -0.5)])


def find_span(exog: FloatArray, among: IntArray) -> Span:
    """Find which of the sorted columns `among` are constant or repeat earlier ones.

    Copies up to scale and origin are found at any width. Linear combinations are found when there are fewer
    columns than rows; otherwise every column is one.
    """
    low, high = exog.min(axis=0), exog.max(axis=0)
    span, size = high - low, np.maximum(np.abs(low), np.abs(high))
    constant = span <= 4 * np.spacing(size)
    aliased = dict.fromkeys(among[constant[among]].tolist(), Combination(among[:0], low[:0]))
    span[constant] = np.inf
    center, varying = exog.mean(axis=0), among[~constant[among]]
    if len(exog) >= LONG_ROWS and 0 < len(varying) <= _NARROW:  # so few columns need no search for copies
        root, is_clear = _root(exog, center, span, varying)
        if is_clear:
            return Span(varying, aliased, center[varying], root * span[varying])
    for copy, original, ratio in _copies(exog, low, span, varying):
        aliased[copy] = Combination(np.array([original]), np.array([ratio]))
    n, columns = len(exog), among[~np.isin(among, list(aliased))]
    if not 0 < len(columns) < n or (len(columns) > _NARROW and n * len(columns) ** 2 > _GRAM_BUDGET):
        return Span(columns, aliased, center[columns], None)
    root, is_clear = _root(exog, center, span, columns)
    lengths: FloatArray = np.linalg.norm(root, axis=0)
    root, lengths = root / lengths, lengths * span[columns]
    kept: IntArray = np.arange(len(columns))
    if not is_clear:
        root, kept, found = _without_combinations(root, _ROUNDING * np.sqrt(n) * size[columns] / lengths)
        for j, (parents, weights) in found.items():
            aliased[int(columns[j])] = Combination(columns[parents], weights * lengths[j] / lengths[parents])
    return Span(columns[kept], aliased, center[columns[kept]], root * lengths[kept])


def row_blocks(exog: FloatArray, least: int = 16) -> Iterator[slice]:
    """Runs of rows that are small enough to copy."""
    step = max(least, BLOCK_CELLS // 8 // exog.shape[1])
    return (slice(first, first + step) for first in range(0, len(exog), step))


def find_discrete(exog: FloatArray) -> BoolArray:
    """The columns with at most `MAX_DISCRETE_VALUES` distinct values."""
    discrete = _has_few_values(exog[:: max(1, len(exog) // 16)])  # a few rows settle the continuous columns
    suspects, step = np.flatnonzero(discrete), max(1, BLOCK_CELLS // len(exog))
    if len(exog) >= LONG_ROWS:  # only the rows that have none of the first values need sorting
        for j in suspects:
            seen = np.unique(exog[:: len(exog) // 64, j])[: MAX_DISCRETE_VALUES + 1]
            rest = exog[np.logical_and.reduce([exog[:, j] != value for value in seen]), j]
            discrete[j] = len(seen) + len(np.unique(rest)) <= MAX_DISCRETE_VALUES
        return discrete
    for first in range(0, len(suspects), step):
        columns = suspects[first : first + step]
        discrete[columns] = _has_few_values(exog[:, columns])
    return discrete


def _has_few_values(block: FloatArray) -> BoolArray:
    ordered = np.sort(block, axis=0)
    return (ordered[1:] != ordered[:-1]).sum(axis=0) < MAX_DISCRETE_VALUES


def _copies(
    exog: FloatArray, low: FloatArray, span: FloatArray, columns: IntArray
) -> Iterator[tuple[int, int, float]]:
    """Pairs of a column and the earlier one that it repeats, with the ratio of their sizes.

    Copies have the same random projections, up to sign, so they are neighbours once sorted by one of them.
    """
    rng = np.random.default_rng(0)
    sketch, shifts = np.zeros((1 + _SKETCH_SIZE, len(low))), np.zeros(1 + _SKETCH_SIZE)
    for rows in row_blocks(exog):
        block = exog[rows] - low  # so that an offset costs no precision
        directions = (rng.random((len(sketch), len(block))) - 0.5) / len(exog)
        directions[0] = 1 / len(exog)
        sketch += directions @ block
        shifts += directions.sum(axis=1)
    sketch = ((sketch - np.outer(shifts, sketch[0])) / span)[1:, columns]
    sketch = np.abs(sketch / np.linalg.norm(sketch, axis=0))
    order = np.argsort(sketch[0])
    sketch, columns, reach = sketch[:, order], columns[order], 10 * _TOLERANCE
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
) -> Iterator[tuple[int, int, float]]:
    while len(members) > 1:
        block = (exog[:, members] - low[members]) / span[members]
        block -= block.mean(axis=0)
        lengths = np.linalg.norm(block, axis=0)
        block /= lengths
        cosines = block[:, 0] @ block
        block -= np.outer(block[:, 0], cosines)
        same = np.einsum("ij,ij->j", block, block)[1:] < _TOLERANCE**2
        sizes = cosines * lengths * span[members]
        for k in np.flatnonzero(same) + 1:
            yield int(members[k]), int(members[0]), sizes[k] / sizes[0]
        members = members[1:][~same]


def _root(
    exog: FloatArray, center: FloatArray, span: FloatArray, columns: IntArray
) -> tuple[FloatArray, bool]:
    """A triangular root of the centred columns' Gram matrix, and whether they are clearly independent.

    Cholesky's factor is quick, but has only half the digits. In doubt the rows are factorised by QR.
    """

    def blocks() -> Iterator[FloatArray]:
        for rows in row_blocks(exog, min(4 * len(columns), BLOCK_CELLS // len(span) + 1)):
            block = exog[rows] - center
            block /= span  # so that neither offset nor scale costs precision
            yield block if len(columns) == len(span) else block[:, columns]

    gram = sum(block.T @ block for block in blocks())
    root, failed = linalg.lapack.dpotrf(gram)
    if not failed and (np.diag(root) ** 2 / np.diag(gram)).min() > _TOLERANCE:
        return root, True
    root = np.zeros((len(columns) + 1,) * 2, order="F")
    for block in blocks():  # the constant comes first, and takes what rounding left of the means
        rows = np.column_stack([np.ones(len(block)), block])
        root = linalg.lapack.dtpqrt(0, min(32, len(root)), root, rows, overwrite_a=True, overwrite_b=True)[0]
    return root[1:, 1:], False


def _without_combinations(
    root: FloatArray, rounding: FloatArray
) -> tuple[FloatArray, IntArray, dict[int, tuple[IntArray, FloatArray]]]:
    """Delete from `root`, whose columns have length 1, each that the earlier ones span.

    Returns what is left, which columns those are, and the parents and weights of the others. What a column
    adds is judged against the least that one of its parents added. So each power of a calendar year counts,
    down to the `rounding` error of the columns, while shares that sum to 1 in single precision do not.
    """
    whole, kept, found = root, np.arange(len(root)), {}
    inflation, k = np.zeros(len(root)), 0  # the variance inflation factors among the first k columns
    while k < len(kept):
        j, earlier, added = int(kept[k]), kept[:k], abs(root[k, k])
        weights = linalg.solve_triangular(root[:k, :k], root[:k, k], check_finite=False) if k else root[0, :0]
        noise = np.hypot(rounding[j], np.linalg.norm(weights * rounding[earlier]))
        needed = np.abs(weights) > 2 * max(added, noise) * np.sqrt(inflation[:k])
        if added > max(noise, _TOLERANCE * np.abs(np.diag(root)[:k][needed]).min(initial=1)):
            inflation[: k + 1] += (np.append(weights, 1) / added) ** 2
            k += 1
            continue
        found[j] = earlier[needed], np.linalg.lstsq(whole[:, earlier[needed]], whole[:, j], rcond=0)[0]
        root = linalg.qr_delete(np.eye(len(root)), root, k, which="col", check_finite=False)[1][:-1]
        kept = np.delete(kept, k)
    return root, kept, found
