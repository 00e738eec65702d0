"""Least squares on columns that may be collinear."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.parallel import over_columns


def inverse_gram(gram: FloatArray) -> FloatArray:
    """The inverse of a Gram matrix, with a ridge just large enough for collinear columns."""
    size = np.sqrt(np.maximum(np.diagonal(gram), 1e-300))
    scale = np.outer(size, size)
    return np.linalg.inv(gram / scale + 1e-11 * np.eye(len(gram))) / scale


def times(rows: FloatArray, x: FloatArray) -> FloatArray:
    """``rows @ x`` for a wide `x`, whose columns the cores may share."""
    return np.concatenate(list(over_columns(lambda part: rows @ x[:, part], x.shape)), axis=-1)


def orthonormal(columns: FloatArray) -> FloatArray:
    """An orthonormal basis of the span of `columns`."""
    size = np.sqrt(np.maximum(np.einsum("ij,ij->j", columns, columns), 1e-300))
    values, vectors = np.linalg.eigh(columns.T @ columns / np.outer(size, size))
    kept = values > 1e-10
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]) / size[:, None])


def partial_out(basis: FloatArray, columns: FloatArray) -> FloatArray:
    """Take their part along `basis` from `columns`, in place. Returns the lengths, infinite for zeros."""
    before = np.einsum("ij,ij->j", columns, columns)
    columns -= ((columns.T @ basis) @ basis.T).T
    after = np.einsum("ij,ij->j", columns, columns)
    return np.where(after > 1e-9 * before, np.sqrt(after), np.inf)
