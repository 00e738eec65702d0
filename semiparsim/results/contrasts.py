"""Tests of linear hypotheses, returned as statsmodels returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from semiparsim._typing import FloatArray, IntArray
from semiparsim.inference.bootstrap import Bootstrap
from semiparsim.inference.distribution import studentize, two_sided_pvalues, wald_pvalues
from semiparsim.inference.influence import Estimate
from semiparsim.inference.wald import Hypothesis, UntestableError, wald_statistic
from semiparsim.results.table import EstimateTable

_OTHER_SCALE = "Test on the outcome scale, with normalize('outcome')."
_BY_MAX = "The covariance is singular, so this row is max_test's: the largest |z| and its p-value."


@dataclass(frozen=True)
class GroupTest:
    """A test of many restrictions by the largest of their statistics.

    Attributes
    ----------
    statistic : float
        The largest absolute z or t statistic.
    pvalue : float
        From the multiplier bootstrap.
    df_constraint : int
        The number of restrictions tested.
    """

    statistic: float
    pvalue: float
    df_constraint: int

    def __str__(self) -> str:
        return (
            f"<Max test of {self.df_constraint:,} restrictions: "
            f"statistic={self.statistic:.4g}, p-value={self.pvalue:.4g}>"
        )


class TermTests(WaldTestResults):
    """statsmodels' table of Wald tests. `notes` explains each row that is not a plain Wald test."""

    def __init__(self, table: pd.DataFrame, distribution: str, notes: dict[str, str]) -> None:
        super().__init__(None, distribution, None, table=table)
        self.notes = notes

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *(f"{term}: {note}" for term, note in self.notes.items())])


def separate_tests(table: EstimateTable, hypothesis: Hypothesis, use_t: bool | None) -> ContrastResults:
    """A z or t test of each row. Rows that cannot be tested are NaN, unless all are."""
    sides = hypothesis.contrasts(table.estimate)
    errors = sides.standard_errors
    if not (errors > 0).any():
        raise _no_variance(table, hypothesis.involved)
    _check_reachable(table, hypothesis, jointly=False)
    statistics = studentize(sides.values - hypothesis.values, errors)
    if np.isfinite(sides.df).any() if use_t is None else use_t:
        df = sides.dfs[0] if len(set(sides.dfs)) == 1 else sides.df
        return ContrastResults(effect=sides.values, t=statistics, sd=errors, df_denom=df)
    return ContrastResults(effect=sides.values, statistic=statistics, sd=errors, distribution="norm")


def joint_test(table: EstimateTable, hypothesis: Hypothesis, use_f: bool | None) -> ContrastResults:
    """A chi-squared or F test of all rows at once."""
    gaps, count = _joint_gaps(table, hypothesis), len(hypothesis.values)
    try:
        statistic = wald_statistic(gaps, table.df)
    except UntestableError as error:
        if table.on_sphere is not None and count <= len(gaps.root):
            advice = f"Unit length fixes one combination of the coefficients. {_OTHER_SCALE} Otherwise drop"
        else:
            advice = "Drop"
        raise UntestableError(
            f"Cannot test the hypothesis jointly: {error}. {advice} redundant restrictions, "
            "or use max_test, which works at any rank."
        ) from None
    _check_reachable(table, hypothesis, jointly=True)
    df = gaps.joint_df
    if np.isinf(df) if use_f is None else not use_f:
        return ContrastResults(statistic=statistic, df_denom=count, distribution="chi2")
    result = ContrastResults(F=statistic / count, df_num=count, df_denom=df)
    result.pvalue = wald_pvalues(np.array(statistic), np.array(count), df)  # scipy's F needs finite df
    return result


def max_test(table: EstimateTable, rows: IntArray, bootstrap: Bootstrap) -> GroupTest:
    """A test that those of `rows` that have a standard error are all zero."""
    tested = rows[table.errors[rows] > 0]
    if not len(tested):
        raise _no_variance(table, rows)
    return _largest(table.estimate.take(tested), bootstrap)


def term_tests(
    table: EstimateTable, skip_single: bool, combine: Sequence[str], extra: Sequence[tuple[str, Hypothesis]]
) -> TermTests:
    """A joint test of each term, of the terms whose names contain each of `combine`, and of `extra`."""
    groups = [(term, rows) for term, rows in table.terms.items() if len(rows) > 1 or not skip_single]
    for part in combine:
        matches = [rows for term, rows in table.terms.items() if part in term]
        if not matches:
            raise ValueError(f"combine_terms: no term's name contains {part!r}.")
        groups.append((part, np.hstack(matches)))
    outcomes = [_group_test(table, rows) for _, rows in groups]
    outcomes += [_term_test(table, hypothesis) for _, hypothesis in extra]
    names = [name for name, _ in [*groups, *extra]]
    statistics, pvalues, counts, dfs, remarks = (np.array([each[k] for each in outcomes]) for k in range(5))
    notes = {str(name): str(note) for name, note in zip(names, remarks, strict=True) if note}
    columns = {"statistic": statistics, "pvalue": pvalues, "df_constraint": counts}
    if np.isfinite(dfs).any():
        return TermTests(pd.DataFrame(columns | {"df_denom": dfs}, index=names), "F", notes)
    columns["statistic"] = statistics * np.where([note.endswith(_BY_MAX) for note in remarks], 1, counts)
    return TermTests(pd.DataFrame(columns, index=names), "chi2", notes)


def _group_test(table: EstimateTable, rows: IntArray) -> tuple[float, float, int, float, str]:
    """`_term_test` of those of `rows` that have an error, so that one rare level does not void its factor."""
    lacking = np.isnan(table.errors[rows])
    tested = rows if lacking.all() else rows[~lacking]
    note = f"Leaves out {table.why_untestable(rows[lacking])}." if len(tested) < len(rows) else ""
    if len(tested) == 1 and table.errors[tested[0]] > 0:
        return (
            table.statistics[tested[0]] ** 2,
            table.pvalues[tested[0]],
            1,
            table.estimate.dfs[tested[0]],
            note,
        )
    statistic, pvalue, count, df, other = _term_test(table, Hypothesis.all_zero(tested, len(table.names)))
    return statistic, pvalue, count, df, f"{note} {other}".strip()


def _term_test(table: EstimateTable, hypothesis: Hypothesis) -> tuple[float, float, int, float, str]:
    """The F statistic, p-value, both degrees of freedom and a note. One term's trouble spoils no other."""
    count = len(hypothesis.values)
    try:
        gaps = _joint_gaps(table, hypothesis)
    except UntestableError as error:
        return np.nan, np.nan, count, table.df, str(error)
    try:
        wald = joint_test(table, hypothesis, use_f=True)
    except UntestableError as error:
        if table.on_sphere is not None and count <= min(len(table.estimate.root), table.df):
            return np.nan, np.nan, count, table.df, str(error)
        largest = _largest(gaps, Bootstrap(table.seed))
        return largest.statistic, largest.pvalue, count, gaps.joint_df, _BY_MAX
    return float(wald.statistic), float(wald.pvalue), count, gaps.joint_df, ""


def _largest(gaps: Estimate, bootstrap: Bootstrap) -> GroupTest:
    statistics = np.abs(gaps.values) / gaps.standard_errors
    pvalue = bootstrap.step_down(gaps, two_sided_pvalues(statistics, gaps.df)).min()
    return GroupTest(float(statistics.max()), float(pvalue), len(statistics))


def _joint_gaps(table: EstimateTable, hypothesis: Hypothesis) -> Estimate:
    """The left sides less the right sides, all of which have standard errors."""
    sides = hypothesis.contrasts(table.estimate)
    if not (sides.standard_errors > 0).all():
        raise _no_variance(table, hypothesis.involved)
    return replace(sides, values=sides.values - hypothesis.values)


def _no_variance(table: EstimateTable, rows: IntArray) -> UntestableError:
    at_fault = rows[~(table.errors[rows] > 0)]
    if len(at_fault):
        return UntestableError(f"Cannot test a hypothesis about {table.why_untestable(at_fault)}.")
    cause = "" if table.on_sphere is None else f" Unit length fixes it. {_OTHER_SCALE}"
    return UntestableError(f"Cannot test a combination of the estimates that has no variance.{cause}")


def _check_reachable(table: EstimateTable, hypothesis: Hypothesis, jointly: bool) -> None:
    """Refuse values that unit length rules out, or allows only at a point where z is not normal."""
    if table.on_sphere is None or not hypothesis.values.any():
        return
    shortest = hypothesis.shortest_solution if jointly else hypothesis.shortest_solutions
    needed: FloatArray = np.asarray(shortest(table.on_sphere))
    if needed.max() > 1 - 1e-12:
        raise UntestableError(
            f"Cannot test the hypothesis on the unit scale: it needs coefficients of length at least "
            f"{needed.max():.4g}, and only values inside length 1 can be tested. {_OTHER_SCALE}"
        )
