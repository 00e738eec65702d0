"""Which rows and columns a fit can use, decided before it starts.

A column that predicts some outcomes perfectly, alone or with others, has an infinite coefficient. In that
limit those rows add nothing to the likelihood. So they are left out, as in Stata's logit and ppmlhdfe, and
the rest identify what they can.

Among many columns some separate by chance, and dropping their rows would select on the outcome. There every
row and column stays, and it is for the estimator to keep the coefficients finite.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import SeparationError, listing
from semiparsim.identification.aliasing import (
    MOST_COLUMNS_PER_ROW,
    Combination,
    Span,
    find_discrete,
    find_span,
)
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.identification.separation import (
    Separation,
    chance,
    outcome_sides,
    separating_columns,
    separating_combination,
)
from semiparsim.losses.family import Family
from semiparsim.sample import LONG_ROWS

_BINARY_ROWS_PER_COLUMN = 10  # with fewer, a rare or well predicted event is often separated by chance
_CHANCE_LEVEL = 0.05
SEPARATE_JOINTLY = Reason(
    Cause.SEPARATES, "together, these columns predict the outcome perfectly in some rows"
)


@dataclass(frozen=True)
class Identification:
    """What the outcome and the design say of the coefficients. Columns are the design's. It holds no row."""

    estimable: IntArray  # the sorted columns to fit
    reasons: dict[int, Reason]  # for every other column, and for those of them that can have no test
    combinations: dict[int, Combination]  # what each column that is left out equals on the rows fitted
    separations: list[Separation]  # the rules whose rows are left out, in the order found
    may_separate: bool  # whether the rows fitted may still be separated, so that a free fit can run off

    def certain(self, exog: FloatArray) -> FloatArray:
        """The outcome of new rows, 0 or 1, where separation fixes it; NaN elsewhere."""
        certain = np.full(len(exog), np.nan)
        for rule in self.separations:
            certain = np.where(np.isnan(certain), rule.outcomes(exog), certain)
        return certain


def identify(
    endog: FloatArray,
    exog: FloatArray,
    family: Family,
    names: Sequence[str],
    least_rows: int,
    absorbed: Mapping[int, Combination] | None = None,
) -> tuple[Identification, BoolArray]:
    """What can be estimated, and from which rows. Raises if that is no column, or under `least_rows` rows."""
    absorbed = dict(absorbed or {})
    n, among = len(exog), np.delete(np.arange(len(names)), list(absorbed))
    # Columns that are independent on some rows are so on all. Only separation needs all rows' span.
    is_thinned = n >= LONG_ROWS and family.is_linear
    span = find_span(exog[:: max(1, n // (10_000 + 50 * len(names)))] if is_thinned else exog, among)
    if is_thinned and span.aliased:
        span = find_span(exog, among)
    reasons = {j: _aliased(combination, names) for j, combination in span.aliased.items()}
    reasons |= {j: _absorbed(combination, names) for j, combination in absorbed.items()}
    found, kept = (
        Identification(span.columns, reasons, span.aliased | absorbed, [], False),
        np.ones(n, dtype=bool),
    )
    is_binomial = family.is_bounded
    sides = outcome_sides(endog, is_binomial)
    if len(span.columns) and not family.is_linear and sides.any():
        # Chance separates once there is a column for each row of side 0 and every second other row (Cover).
        is_short_of_chance = len(span.columns) <= MOST_COLUMNS_PER_ROW * (n - np.count_nonzero(sides) / 2)
        if n >= _BINARY_ROWS_PER_COLUMN * len(span.columns) if is_binomial else is_short_of_chance:
            found, kept = _without_separated_rows(exog, sides, span, found, names, least_rows)
        else:
            levels = _separated_levels(exog, sides, span) if is_short_of_chance else {}
            found = replace(
                found, reasons=reasons | levels | _beyond_chance(exog, sides, span), may_separate=True
            )
    if not len(found.estimable):
        causes = "; ".join(f"{names[j]!r} {reason.words}" for j, reason in list(found.reasons.items())[:5])
        raise ValueError(f"No regressor is left to fit: {causes}.")
    return found, kept


def separated_rows(
    exog: FloatArray, sides: FloatArray, span: Span
) -> Iterator[tuple[list[Separation], BoolArray, Span]]:
    """Rounds of rules, each with the rows and span that it leaves. Dropping rows lets others separate.

    Complete separation ends with a span of no columns.
    """
    kept, rest = np.ones(len(exog), dtype=bool), exog
    while len(span.columns) and sides[kept].any():
        rules = list(separating_columns(rest, sides[kept], span.columns))
        if not rules and span.root is not None and (rule := separating_combination(rest, sides[kept], span)):
            rules = [rule]
        if not rules:
            return
        kept = kept.copy()
        for rule in rules:
            kept &= np.isnan(rule.outcomes(exog))
        rest = exog[kept]
        narrowed = find_span(rest, span.columns) if len(rest) and abs(sides[kept].mean()) < 1 else None
        if narrowed is None or len(narrowed.columns) >= len(rest):
            narrowed = find_span(exog[:1], span.columns)  # in one row every column is constant
        span = narrowed
        yield rules, kept, span


def undetermined(span: Span) -> list[int]:
    """The columns that the aliasing in `span` involves."""
    return [j for column, equal in span.aliased.items() for j in (column, *equal.parents.tolist())]


def _without_separated_rows(
    exog: FloatArray,
    sides: FloatArray,
    span: Span,
    whole: Identification,
    names: Sequence[str],
    least_rows: int,
) -> tuple[Identification, BoolArray]:
    reasons, combinations = dict(whole.reasons), dict(whole.combinations)
    separations: list[Separation] = []
    kept = np.ones(len(exog), dtype=bool)
    rounds = list(separated_rows(exog, sides, span))
    is_complete = bool(rounds) and (rounds[-1][1].sum() < least_rows or not len(rounds[-1][2].columns))
    if is_complete:
        by_single_columns = list(itertools.takewhile(lambda step: len(step[0][0].columns) == 1, rounds))
        if len(by_single_columns) == len(rounds):
            culprits = dict.fromkeys(names[rule.columns[0]] for rules, _, _ in rounds for rule in rules)
            verb, them = ("predicts", "it") if len(culprits) == 1 else ("predict", "some")
            raise SeparationError(
                f"Perfect separation: {listing(culprits)} {verb} the outcome in {(~rounds[-1][1]).sum():,} "
                f"of {len(exog):,} rows, which leaves nothing to estimate. Remove {them} from the model."
            )
        rounds = by_single_columns  # the other rows stay: the fit has nothing to test, but can still predict
    for rules, left, narrowed in rounds:
        for column, combination in narrowed.aliased.items():
            reasons[column] = Reason(Cause.SEPARATED, _only_where_separated(names, combination.parents))
            for parent in np.intersect1d(combination.parents, narrowed.columns).tolist():
                reasons.setdefault(parent, Reason(Cause.UNANCHORED, _only_where_separated(names, [column])))
        for rule in rules:
            if len(rule.columns) == 1:
                words = _predicts(int((kept & ~np.isnan(rule.outcomes(exog))).sum()))
                reasons[int(rule.columns[0])] = Reason(Cause.SEPARATED, f"{words}, left out of the fit")
        combinations |= narrowed.aliased
        separations += rules
        kept, span = left, narrowed
    if is_complete:
        reasons |= dict.fromkeys(span.columns.tolist(), SEPARATE_JOINTLY)
    may_separate = bool(is_complete) or span.root is None
    return Identification(span.columns, reasons, combinations, separations, may_separate), kept


def _separated_levels(exog: FloatArray, sides: FloatArray, span: Span) -> dict[int, Reason]:
    """The discrete columns that separate rows, as the dummies of units whose outcome never changes do."""
    columns = span.columns[find_discrete(exog)[span.columns]]
    if not len(columns):
        return {}
    block, found = exog[:, columns], []
    for _, _, narrowed in separated_rows(block, sides, find_span(block, np.arange(len(columns)))):
        if not len(narrowed.columns):  # complete separation may be chance, and blames no column in particular
            return {}
        found += columns[undetermined(narrowed)].tolist()
    reason = Reason(Cause.SEPARATES, "predicts the outcome perfectly in some rows, alone or with others")
    return dict.fromkeys(found, reason)


def _beyond_chance(exog: FloatArray, sides: FloatArray, span: Span) -> dict[int, Reason]:
    """The columns that separate more rows than the luckiest of so many would."""
    reasons = {}
    for rule in separating_columns(exog, sides, span.columns):
        predicted = sides[~np.isnan(rule.outcomes(exog))]
        if len(span.columns) * chance(sides, predicted) < _CHANCE_LEVEL:
            reasons[int(rule.columns[0])] = Reason(Cause.SEPARATES, _predicts(len(predicted)))
    return reasons


def _aliased(combination: Combination, names: Sequence[str]) -> Reason:
    parents = listing((names[j] for j in combination.parents), 4)
    words = ["is constant", f"repeats {parents}", f"is a linear combination of {parents}"]
    return Reason(Cause.ALIASED, words[min(len(combination.parents), 2)])


def _absorbed(combination: Combination, names: Sequence[str]) -> Reason:
    others = f" and {listing((names[j] for j in combination.parents), 4)}" * bool(len(combination.parents))
    return Reason(Cause.ABSORBED, f"is absorbed by the fixed effects{others}")


def _predicts(count: int) -> str:
    return f"predicts the outcome perfectly in {count:,} row{'s' * (count > 1)}"


def _only_where_separated(names: Sequence[str], partners: IntArray | list[int]) -> str:
    apart = f" apart from {listing((names[j] for j in partners), 4)}" if len(partners) else ""
    return f"varies{apart} only in rows that are predicted perfectly, and so left out"
