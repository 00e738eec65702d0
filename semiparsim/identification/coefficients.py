"""The one place that decides which coefficients have no estimate or no error. Columns are the design's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.identification.aliasing import find_span
from semiparsim.identification.design import SEPARATE_JOINTLY, Identification, separated_rows, undetermined
from semiparsim.identification.lone import find_blind_spots, lone_columns
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.identification.separation import outcome_sides
from semiparsim.losses.family import Family

_SURE = 0.01  # a fitted mean has reached a row's outcome if it is this much nearer than the overall mean
_EXPLAINED = Reason(
    Cause.EXPLAINED, "is fully explained by the index and the other columns, on the rows used"
)
NESTED = Reason(Cause.NESTED, "is a fixed effect within the clusters, which give it no error")


@dataclass(frozen=True)
class Evidence:
    """The data of one fit: the rows fitted, and every column of the design."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray
    family: Family
    terms: Sequence[IntArray]  # the columns of each
    identification: Identification
    cov_type: str
    clusters: Sequence[IntArray]  # the codes 0, 1, ... of each clustering

    def units(self) -> Iterator[tuple[str, IntArray]]:
        """What the errors take as independent, by name and codes; nothing if they need no own residuals."""
        if self.clusters:
            yield from (("cluster", codes) for codes in self.clusters)
        elif self.cov_type != "nonrobust":
            yield "row", np.arange(len(self.endog))


def coefficient_reasons(
    evidence: Evidence, *, free: IntArray, predictor: FloatArray, explained: IntArray
) -> dict[int, Reason]:
    """Each column that has no estimate or no error, in order, and why. The deepest reason is given.

    Parameters
    ----------
    evidence : Evidence
    free : ndarray
        The columns that the fit estimated freely.
    predictor : ndarray
        Its predictor in each row, whose ``family.mean`` is the fitted outcome.
    explained : ndarray
        The columns that the others explain fully in the linearised model.
    """
    reasons = dict.fromkeys(explained.tolist(), _EXPLAINED)
    for unit, codes in evidence.units():
        reasons |= _resting_on_one(evidence, unit, codes)
    if evidence.identification.may_separate and len(free):
        reasons |= dict.fromkeys(_run_off(evidence, free, predictor), SEPARATE_JOINTLY)
    return dict(sorted((reasons | evidence.identification.reasons).items()))


def leans_on_one(unit: str) -> Reason:
    """The reason for an estimate with too much of its variance in a blind spot."""
    return Reason(
        Cause.LEANS, f"rests on a level or cell with only one {unit}, whose noise no residual shows"
    )


def _resting_on_one(evidence: Evidence, unit: str, codes: IntArray) -> dict[int, Reason]:
    exog, estimable = evidence.exog, evidence.identification.estimable
    homes: dict[int, int] = {}
    for spots in find_blind_spots(exog, estimable, evidence.terms, codes):
        homes |= spots.leaning_columns()
    reasons = dict.fromkeys(homes, leans_on_one(unit))
    lone = lone_columns(exog, estimable, codes)
    words = f"differs in only one {unit}, which says nothing about its own noise"
    reasons |= dict.fromkeys(lone, Reason(Cause.LONE, words))
    if evidence.clusters and (homes := homes | lone):
        # Fixed effects are a term, or dummies for whole clusters, that most clusters have a column of.
        terms = [term.tolist() for term in evidence.terms if len(term) > 1]
        singles = lone.keys() - {j for term in terms for j in term}
        for members in [*terms, [j for j in singles if np.ptp(exog[codes == lone[j], j]) == 0]]:
            if 2 * len({homes[j] for j in members if j in homes}) > codes.max() + 1:
                reasons |= dict.fromkeys(homes.keys() & members, NESTED)
    return reasons


def _run_off(evidence: Evidence, free: IntArray, predictor: FloatArray) -> list[int]:
    """The `free` columns that separate rows, if the fit has followed them to certainty in most of those."""
    endog, family, found = evidence.endog, evidence.family, []
    sides = outcome_sides(endog, family.is_bounded)
    is_sure = np.abs(family.mean(predictor) - endog) < _SURE * np.abs(endog.mean() - endog)
    if not (is_sure & (sides != 0)).any():
        return []
    exog = evidence.exog[:, free]
    for _, kept, span in separated_rows(exog, sides, find_span(exog, np.arange(len(free)))):
        if is_sure[~kept].mean() > 0.5:
            found += undetermined(span)
    return free[found].tolist()
