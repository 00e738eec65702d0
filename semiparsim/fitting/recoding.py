"""The design's columns in a form that no unit, origin or reference level can change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class Kin:
    """The columns of one term, and those of the earlier terms that use only its variables."""

    columns: IntArray
    parents: IntArray


@dataclass(frozen=True)
class Recoding:
    """The recoded columns are ``(exog - center) / scale @ mixing``.

    Each is standardised. A term's columns are also made orthogonal to its parents' and to each other, so
    that a product or power is judged by what it adds, and a cubic in calendar years is well conditioned.
    """

    center: FloatArray
    scale: FloatArray
    mixing: sparse.csr_array | None  # None if no term has parents or several columns

    def to_user(self, coefficients: FloatArray) -> FloatArray:
        """Coefficients of the design, from those of the recoded columns."""
        return (coefficients if self.mixing is None else self.mixing @ coefficients) / self.scale

    def from_user(self, coefficients: FloatArray) -> FloatArray:
        """The inverse of `to_user`."""
        standard = coefficients * self.scale
        return standard if self.mixing is None else spsolve(self.mixing, standard)

    def gradients(self, rows: FloatArray | sparse.csr_array) -> FloatArray | sparse.csr_array:
        """Gradients in the recoded coefficients, from `rows` of gradients in the design's."""
        standard = rows @ sparse.diags_array(1 / self.scale) if sparse.issparse(rows) else rows / self.scale
        return standard if self.mixing is None else standard @ self.mixing


def recode(
    exog: FloatArray, weights: FloatArray, terms: Sequence[Kin], usable: BoolArray, outside: BoolArray
) -> tuple[FloatArray, Recoding, IntArray]:
    """The recoded columns, how they came about, and for each the first column of its term.

    Columns mix only with `usable` ones on their own side of the link.
    """
    x, center, scale = standardize(exog, weights)
    shares, groups = weights / weights.sum(), np.arange(x.shape[1])
    blocks = []
    for term in terms:
        for side in (usable & outside, usable & ~outside):
            own, parents = (columns[side[columns]] for columns in (term.columns, term.parents))
            if len(own) and len(own) + len(parents) > 1:
                groups[own] = own[0]
                x[:, own], steps = _orthonormal_to(x[:, parents], x[:, own], shares)
                blocks.append((own, np.concatenate([parents, own]), steps))
    if not blocks:
        return x, Recoding(center, scale, None), groups
    # A new column is its term's old columns times `direct`, plus its parents' new ones times `inherited`.
    shape, plain = (
        (x.shape[1],) * 2,
        np.setdiff1d(np.arange(x.shape[1]), np.concatenate([own for own, _, _ in blocks])),
    )
    cells = [
        (np.repeat(rows, len(own)), np.tile(own, len(rows)), steps.ravel()) for own, rows, steps in blocks
    ]
    rows, columns, values = (
        np.concatenate(each) for each in zip((plain, plain, np.ones(len(plain))), *cells, strict=True)
    )
    is_direct = groups[rows] == groups[columns]
    direct, inherited = (
        sparse.csr_array((values[chosen], (rows[chosen], columns[chosen])), shape)
        for chosen in (is_direct, ~is_direct)
    )
    mixing = part = direct
    while (part := part @ inherited).nnz:
        mixing = mixing + part
    return x, Recoding(center, scale, mixing), groups


def _orthonormal_to(
    parents: FloatArray, own: FloatArray, shares: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Gram-Schmidt: the new columns, and the matrix that makes them of `parents` and `own` side by side."""
    steps = np.eye(parents.shape[1] + own.shape[1], own.shape[1], -parents.shape[1])
    if parents.size:
        weighted = parents.T * shares
        slopes = linalg.pinvh(weighted @ parents) @ (weighted @ own)
        own -= parents @ slopes
        steps[: len(slopes)] = -slopes
    gram = (own.T * shares) @ own
    # A column that the others explain stays near zero, and so gets no error.
    gram.flat[:: len(gram) + 1] += 1e-13 * np.diagonal(gram) + 1e-22
    whitening = linalg.lapack.dtrtri(linalg.cholesky(gram))[0]
    return own @ whitening, steps @ whitening
