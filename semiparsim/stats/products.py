"""Products and sums over a block of rows that fits in cache.

A block is stored transposed, as a C array of shape (columns, rows). For so few columns, loops that keep a
3 by 4 tile in registers keep up with BLAS, and they start no threads. A larger tile would not fit in
the 16 registers of AVX2.
"""

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray

_RUN = 512  # rows at a time, so that a tile's columns stay in the nearest cache


def gram(block: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """``(block * weights) @ block.T``."""
    return _products(block, block, np.empty(0) if weights is None else np.array(weights), True)


def cross(one: FloatArray, two: FloatArray) -> FloatArray:
    """``one @ two.T``."""
    return _products(one, two, np.empty(0), False)


@jit
def _products(a: FloatArray, b: FloatArray, weights: FloatArray, is_symmetric: bool) -> FloatArray:
    ka, kb, n = len(a) - 1, len(b) - 1, a.shape[1]
    out, three = np.zeros((ka + 4, kb + 4)), np.empty((3, _RUN + 8))
    for first in range(0, n, _RUN):
        run = slice(first, min(n, first + _RUN))
        for i in range(0, ka + 1, 3):
            a0, a1, a2 = a[i, run], a[min(i + 1, ka), run], a[min(i + 2, ka), run]
            if len(weights):
                for row, source in enumerate((a0, a1, a2)):
                    target, own = three[row], weights[run]
                    for r in range(len(source)):
                        target[r] = source[r] * own[r]
                a0, a1, a2 = three[0], three[1], three[2]
            for j in range(0, min(i + 3, kb + 1) if is_symmetric else kb + 1, 4):
                b0, b1, b2 = b[j, run], b[min(j + 1, kb), run], b[min(j + 2, kb), run]
                b3 = b[min(j + 3, kb), run]
                c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = e0 = e1 = e2 = e3 = 0.0
                for r in range(len(b0)):
                    s, t, u = a0[r], a1[r], a2[r]
                    c0, d0, e0 = c0 + s * b0[r], d0 + t * b0[r], e0 + u * b0[r]
                    c1, d1, e1 = c1 + s * b1[r], d1 + t * b1[r], e1 + u * b1[r]
                    c2, d2, e2 = c2 + s * b2[r], d2 + t * b2[r], e2 + u * b2[r]
                    c3, d3, e3 = c3 + s * b3[r], d3 + t * b3[r], e3 + u * b3[r]
                tile = (c0, c1, c2, c3, d0, d1, d2, d3, e0, e1, e2, e3)
                for cell in range(12):
                    out[i + cell // 4, j + cell % 4] += tile[cell]
    for i in range(ka + 1 if is_symmetric else 0):
        for j in range(i):
            out[j, i] = out[i, j]
    return out[: ka + 1, : kb + 1]


@jit
def mapped(matrix: FloatArray, block: FloatArray, out: FloatArray) -> FloatArray:
    """Write ``matrix @ block`` to `out`. Runs of zeros in `matrix` cost nothing."""
    m, k, n = len(matrix), len(block) - 1, block.shape[1]
    padded = np.zeros((m, k + 8))
    for i in range(m):
        for j in range(k + 1):
            padded[i, j] = matrix[i, j]
    for first in range(0, n, _RUN):
        run = slice(first, min(n, first + _RUN))
        for i in range(m):
            target = out[i, run]
            for r in range(len(target)):
                target[r] = 0.0
        for j in range(0, k + 1, 8):
            b0, b1, b2 = block[j, run], block[min(j + 1, k), run], block[min(j + 2, k), run]
            b3, b4, b5 = block[min(j + 3, k), run], block[min(j + 4, k), run], block[min(j + 5, k), run]
            b6, b7 = block[min(j + 6, k), run], block[min(j + 7, k), run]
            for i in range(m):
                w, target = padded[i, j:], out[i, run]
                w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
                if w0 or w1 or w2 or w3 or w4 or w5 or w6 or w7:
                    for r in range(len(target)):
                        half = w0 * b0[r] + w1 * b1[r] + w2 * b2[r] + w3 * b3[r]
                        target[r] += half + w4 * b4[r] + w5 * b5[r] + w6 * b6[r] + w7 * b7[r]
    return out


@jit
def squared_lengths(matrix: FloatArray, block: FloatArray) -> FloatArray:
    """Of the columns of ``matrix @ block``."""
    k, n = block.shape
    out, tile, image = np.zeros(n), np.zeros((k, _RUN // 2 + 8)), np.empty((len(matrix), _RUN // 2 + 8))
    for first in range(0, n, tile.shape[1]):
        own = out[first : first + tile.shape[1]]
        for j in range(k):
            source, target = block[j, first:], tile[j]
            for r in range(len(own)):
                target[r] = source[r]
        for row in mapped(matrix, tile, image):
            for r in range(len(own)):
                own[r] += row[r] * row[r]
    return out


@jit
def add_by(codes: IntArray, block: FloatArray, factors: FloatArray, sums: FloatArray) -> None:
    """Add each row of the data, times its factor, to the row of `sums` that its code names."""
    for r in range(len(codes)):
        target, factor = sums[codes[r]], factors[r]
        for j in range(len(block)):
            target[j] += factor * block[j, r]


@jit
def subtract_by(codes: IntArray, block: FloatArray, factors: FloatArray, vectors: FloatArray) -> None:
    """Take from each row of the data its factor times the row of `vectors` that its code names."""
    for r in range(len(codes)):
        vector, factor = vectors[codes[r]], factors[r]
        for j in range(len(block)):
            block[j, r] -= factor * vector[j]


@jit
def dot_by(codes: IntArray, block: FloatArray, vectors: FloatArray) -> FloatArray:
    """Each row of the data times the row of `vectors` that its code names."""
    out = np.empty(len(codes))
    for r in range(len(codes)):
        vector, total = vectors[codes[r]], 0.0
        for j in range(len(block)):
            total += vector[j] * block[j, r]
        out[r] = total
    return out


@jit
def add_grams(codes: IntArray, block: FloatArray, grams: FloatArray) -> None:
    """Add each row's outer product to the one of `grams` that its code names. A negative code skips it."""
    k, n = block.shape
    starts = np.zeros(len(grams) + 1, np.intp)
    for r in range(n):
        starts[codes[r] + 1] += 1
    order, end = np.empty(n, np.intp), 0
    for g in range(len(starts)):
        starts[g], end = end, end + starts[g]
    for r in range(n):
        order[starts[codes[r] + 1]] = r
        starts[codes[r] + 1] += 1
    for g in range(len(grams)):
        rows = order[starts[g] : starts[g + 1]]
        if len(rows):
            own = np.empty((k, len(rows)))
            for j in range(k):
                for r in range(len(rows)):
                    own[j, r] = block[j, rows[r]]
            product = _products(own, own, np.empty(0), True)
            for i in range(k):
                for j in range(k):
                    grams[g, i, j] += product[i, j]
