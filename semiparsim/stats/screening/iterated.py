"""Iterated sure independence screening: screen, select among the best, and screen again given those."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.parallel import Workers
from semiparsim.stats.screening.candidates import Candidates
from semiparsim.stats.screening.linear import LinearScorer, PartialCorrelations, unit_columns

_MAX_ROUNDS = 10
_MAX_NEWCOMERS = 100


def iterated_scores(
    outcome: FloatArray,
    candidates: Candidates,
    weights: FloatArray,
    controls: FloatArray,
    size: int,
    workers: Workers,
) -> FloatArray:
    """Each variable's squared partial correlation, given the others that a stepwise search keeps."""
    # A variable must lower n log(RSS) by 2 log p, as the best of p irrelevant ones would, or by BIC's log n.
    penalty = max(2 * np.log(len(candidates)), np.log(len(weights)))
    kept: dict[int, FloatArray] = {}
    kept_scores: dict[int, float] = {}
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        scorer = LinearScorer(outcome, weights, np.column_stack([controls, *kept.values()]))
        scores = candidates.scores(scorer, workers)
        best = np.setdiff1d(np.argsort(-scores, kind="stable")[: min(size, _MAX_NEWCOMERS)], list(kept))
        scores[list(kept_scores)] = list(kept_scores.values())
        if not rounds_left:
            break
        pool = kept | dict(zip(best.tolist(), candidates.read(best), strict=True))
        kept_scores = _Stepwise(outcome, controls, pool, weights, penalty).search(list(kept), size)
        if kept_scores.keys() == kept.keys():
            break
        kept = {j: pool[j] for j in kept_scores}
    return scores


class _Stepwise:
    """Least squares on a `pool` of variables, in coordinates that have no more rows than columns."""

    def __init__(
        self,
        outcome: FloatArray,
        controls: FloatArray,
        pool: dict[int, FloatArray],
        weights: FloatArray,
        penalty: float,
    ) -> None:
        parts = [outcome, controls, *pool.values()]
        reduced = np.linalg.qr(unit_columns(np.column_stack(parts), weights), mode="r")
        ends = np.cumsum([part.shape[1] for part in parts])
        self._outcome, self._controls, *variables = np.split(reduced, ends[:-1], axis=1)
        self._pool = dict(zip(pool, variables, strict=True))
        self._nobs = len(weights)
        self._penalty = penalty

    def search(self, kept: list[int], size: int) -> dict[int, float]:
        """Add the best variables that pass, drop the worst that no longer do, and score the rest."""
        while len(kept) < min(size, len(self._pool), self._nobs // 2):
            given = self._given(kept)
            scores = {j: self._score(given, j) for j in self._pool if j not in kept}
            best = max(scores, key=scores.__getitem__)
            if not self._passes(scores[best], given):
                break
            kept = [*kept, best]
        while kept:
            others = {j: self._given([k for k in kept if k != j]) for j in kept}
            scores = {j: self._score(others[j], j) for j in kept}
            worst = min(scores, key=scores.__getitem__)
            if self._passes(scores[worst], others[worst]):
                return scores
            kept = [j for j in kept if j != worst]
        return {}

    def _given(self, variables: list[int]) -> PartialCorrelations:
        controls = np.column_stack([self._controls, *(self._pool[j] for j in variables)])
        return PartialCorrelations(self._outcome, controls, self._nobs)

    def _score(self, given: PartialCorrelations, variable: int) -> float:
        x = self._pool[variable]
        return float(given.columns(x)[0]) if x.shape[1] == 1 else given.group(x)

    def _passes(self, score: float, given: PartialCorrelations) -> bool:
        return bool(1 - score < np.exp(-self._penalty / max(given.df, 1)))
