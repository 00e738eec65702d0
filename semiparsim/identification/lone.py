"""Estimates that rest on one row or one cluster. Arrays only.

If a combination of the columns is zero outside one row or cluster, the fit absorbs that unit's noise along
it. No residual shows that noise, so a robust error leaves it out of every estimate that it enters.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.identification.aliasing import MOST_COLUMNS_PER_ROW, Span, find_span, row_blocks

MOST_HIDDEN = 0.1  # of an estimate's variance; its error is then 5% too small
_FULL_LEVERAGE = 1 - 1e-6
_PROBE_ROWS = 32


@dataclass(frozen=True)
class BlindSpots:
    """The combinations of some `columns` that are zero outside one unit."""

    columns: IntArray
    root: FloatArray  # (k, k): the coefficients' errors under least squares, in independent unit noises
    hidden: FloatArray  # (k, m): their loadings on the m noises that no residual shows
    units: IntArray  # (m,): where each of those arises

    def hidden_share(self, columns: IntArray, contrasts: FloatArray) -> FloatArray:
        """The unseen share of the variance of each row of `contrasts` of the coefficients of `columns`."""
        known = np.isin(columns, self.columns)
        places, contrasts = np.searchsorted(self.columns, columns[known]), contrasts[:, known]
        hidden, whole = (
            np.einsum("gk,gk->g", contrasts @ (part @ part.T), contrasts)
            for part in (self.hidden[places], self.root[places])
        )
        return hidden / np.where(whole > 0, whole, np.inf)

    def leaning_columns(self) -> dict[int, int]:
        """The columns whose own variance is too much unseen, each with the unit that hides most."""
        squares = self.hidden**2
        leans = squares.sum(axis=1) > MOST_HIDDEN * (self.root**2).sum(axis=1)
        return dict(zip(self.columns[leans].tolist(), self.units[squares[leans].argmax(axis=1)], strict=True))


def lone_columns(exog: FloatArray, among: IntArray, units: IntArray) -> dict[int, int]:
    """The columns that differ from one value in only one of the `units`, each with that unit."""
    # Of three rows in different units, at least two have the common value.
    low, usual, high = np.sort(exog[[np.argmax(units == unit) for unit in range(3)]], axis=0)
    suspects = among[((low == usual) | (usual == high))[among]]
    found: dict[int, int] = {}
    for part in row_blocks(exog.T):
        columns = suspects[part]
        differs = exog[:, columns] != usual[columns]
        homes = units[differs.argmax(axis=0)]
        is_lone = ~(differs & (units[:, None] != homes)).any(axis=0)
        found |= dict(zip(columns[is_lone].tolist(), homes[is_lone].tolist(), strict=True))
    return found


def find_blind_spots(
    exog: FloatArray, estimable: IntArray, terms: Iterable[IntArray], units: IntArray
) -> Iterator[BlindSpots]:
    """The blind spots of the whole design; if it is too wide, those of each term with several columns."""
    probe = np.sort(exog[:: max(1, len(exog) // _PROBE_ROWS)], axis=0)
    if not (probe[1:] == probe[:-1]).any():  # continuous columns have none
        return
    whole = find_span(exog, estimable) if len(estimable) <= MOST_COLUMNS_PER_ROW * len(exog) else None
    if whole is not None and whole.root is not None:
        yield from _blind_spots(exog, whole, whole.columns, units)
        return
    for term in terms:
        if len(term) > 1:
            block = exog[:, term]
            if (span := find_span(block, np.flatnonzero(np.isin(term, estimable)))).root is not None:
                yield from _blind_spots(block, span, term[span.columns], units)


def _blind_spots(exog: FloatArray, span: Span, columns: IntArray, units: IntArray) -> Iterator[BlindSpots]:
    """They are the eigenvectors of eigenvalue 1 of the units' blocks of the hat matrix."""
    bases = (span.orthonormal(exog, rows) for rows in row_blocks(exog))
    leverage = np.concatenate([np.einsum("ij,ij->i", basis, basis) for basis in bases])
    directions, homes = [], []
    for unit in np.flatnonzero(np.bincount(units, leverage) > _FULL_LEVERAGE):
        basis = span.orthonormal(exog, np.flatnonzero(units == unit))
        is_short = len(basis) < basis.shape[1]
        values, vectors = np.linalg.eigh(basis @ basis.T if is_short else basis.T @ basis)
        vectors = vectors[:, values > _FULL_LEVERAGE]
        directions.append(basis.T @ vectors if is_short else vectors)
        homes += [unit] * vectors.shape[1]
    if homes:
        yield BlindSpots(columns, span.whitener, span.whitener @ np.hstack(directions)[:-1], np.array(homes))
