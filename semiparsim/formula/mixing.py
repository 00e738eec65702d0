"""Whether a factor's value in one row depends on other rows, found by running its code on other sets of rows.

What an `Expression` replays, such as ``x.mean()``, is a constant by then and mixes nothing.
"""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, IntArray
from semiparsim.formula.expression import Expression, Labels
from semiparsim.formula.factors import Values, differences, factor_values, is_missing
from semiparsim.frames.table import Table

_SAMPLE_SIZE = 50


def settled(expression: Expression, table: Table, values: Values, fitted: BoolArray) -> Expression:
    """`expression`, which gave `values` on `table`, ready for new rows or else marked as mixing rows."""
    if not _mixes_rows(expression, table, values, fitted):
        return expression.pruned()
    # Not every summary is a constant: np.zeros(len(x)) must follow the new rows.
    plain = replace(expression, summaries={})
    if expression.summaries and not _mixes_rows(plain, table, values, fitted):
        return plain
    return marked_as_mixing(expression, table)


def marked_as_mixing(expression: Expression, table: Table) -> Expression:
    """`expression`, good for no other data than `table`, where its summaries come out the same again."""
    return replace(expression, summaries={}, only_for=_fingerprint(expression, table))


def is_lag(expression: Expression, table: Table) -> bool:
    """Whether the factor reads neighbouring rows, so that leaving rows out first would change its meaning.

    Such a factor depends on the rows' order or, if it sorts or matches them itself, loses more rows each
    time that those without a value are left out. Ranks and group means do neither.
    """
    if expression.is_elementwise:
        return False
    expression = replace(expression, summaries={}, states={})
    values = factor_values(expression, table, np.ones(len(table), dtype=bool))
    present = ~is_missing(values)
    if not present.any() or not _mixes_rows(expression, table, values, present):
        return False
    if _changes(expression, table, values, np.random.default_rng(0).permutation(len(table))):
        return True
    return not present.all() and bool(is_missing(factor_values(expression, table.take(present))).any())


def require_replayable(expression: Expression, table: Table) -> None:
    """Raise if the factor mixes rows, unless its variables in `table` are just those of the fit."""
    if expression.mixes_rows and _fingerprint(expression, table) != expression.only_for:
        raise mixing_error(expression, "it cannot be computed for other data than those of the fit")


def mixing_error(expression: Expression, consequence: str) -> ValueError:
    """The refusal of a factor that mixes rows, with what to write instead."""
    return ValueError(
        f"{expression.factor.name!r} depends on other rows, so {consequence}. Add it to the data as a "
        "column, and use that in the formula. Or write it with center(), standardize() or summaries such as "
        "x.mean() and x.quantile(0.9), which keep their fitted values."
    )


def _fingerprint(expression: Expression, table: Table) -> str:
    """A hash of the factor's variables, from which no row can be recovered."""
    digest = hashlib.sha256()
    for name in expression.variables.values():
        digest.update(pd.util.hash_pandas_object(pd.DataFrame(table[name])).to_numpy().tobytes())
    return digest.hexdigest()


def _mixes_rows(expression: Expression, table: Table, values: Values, fitted: BoolArray) -> bool:
    if expression.is_elementwise:
        return False
    variables = {name: table[name] for name in expression.variables.values()}
    table = table.adding(variables)  # so that no probe converts a whole column again
    columns = [*variables.values(), values.values if isinstance(values, Labels) else values]
    probes = dict.fromkeys(tuple(sorted(set(rows))) for rows in _probes(columns, np.flatnonzero(fitted)))
    return any(_changes(expression, table, values, np.array(rows)) for rows in probes)


def _probes(columns: list[Any], fitted: IntArray) -> Iterator[list[int]]:
    """Small sets of the `fitted` rows, on which mixing would show.

    A row alone has no rank, spread or neighbour. Trimming shows only in the extreme rows, and imputing only
    in those with a gap.
    """
    sample = np.random.default_rng(0).choice(fitted, min(_SAMPLE_SIZE, len(fitted) // 2 + 1), replace=False)
    yield from (sample.tolist(), [sample[0]])
    for column in columns:
        first = pd.DataFrame(column).iloc[fitted, 0]
        gaps = first.isna().to_numpy()
        sizes = (first.array if first.dtype.kind in "biufmM" else pd.factorize(first)[0])[~gaps]
        for extreme in fitted[~gaps][[sizes.argmin(), sizes.argmax()]] if len(sizes) else ():
            yield [extreme]
            yield [extreme, *fitted[gaps][:1]]


def _changes(expression: Expression, table: Table, values: Values, rows: IntArray) -> bool:
    """Whether these `rows`, by themselves and in this order, fail to get their `values`."""
    variables = {name: table[name].take(rows, axis=0) for name in expression.variables.values()}
    few = Table.of(pd.DataFrame(index=table.rows.labels[rows])).adding(variables)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they would be about rows that the caller never chose
            return bool(differences(values, factor_values(expression, few), rows).any())
    except ValueError:
        return True
