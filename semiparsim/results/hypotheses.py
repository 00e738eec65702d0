"""Read hypotheses in the forms that statsmodels takes, whatever the names and however many."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import patsy
from scipy import sparse

from semiparsim._typing import FloatArray
from semiparsim.exceptions import listing
from semiparsim.inference.wald import Hypothesis
from semiparsim.results.table import EstimateTable

_NUMBER = re.compile(r"[-+]?[\d.]+")
# A name is replaced by its row between two of these, so that no later step sees the user's characters.
_MARK = "\0"
_MARKED = re.compile(f"{_MARK}(\\d+){_MARK}")


def read_hypothesis(given: Any, table: EstimateTable) -> Hypothesis:
    """The hypothesis in a string, a list of strings, a dict, a matrix or a (matrix, values) pair."""
    size = len(table.names)
    if isinstance(given, str):
        given = [given]
    if isinstance(given, Mapping):
        rows = np.hstack([table.rows(name, "The hypothesis") for name in given])
        given = (Hypothesis.all_zero(rows, size).matrix, list(given.values()))
    elif isinstance(given, list | tuple | pd.Index) and {isinstance(item, str) for item in given} == {True}:
        given = _parse(", ".join(given), table.names)
    matrix, values = given if isinstance(given, tuple) and len(given) == 2 else (given, 0.0)
    matrix, values = _as_matrix(matrix, table), np.asarray(values, dtype=float).ravel()
    if matrix.shape[1] != size:
        raise ValueError(f"The hypothesis has {matrix.shape[1]} columns, but there are {size} estimates.")
    if len(values) not in (1, matrix.shape[0]):
        raise ValueError(f"The hypothesis has {matrix.shape[0]} rows, but {len(values)} values.")
    if not (np.isfinite(matrix.data).all() and np.isfinite(values).all()):
        raise ValueError("The hypothesis has a missing or infinite number.")
    if not matrix.shape[0] or not np.diff(matrix.indptr).all():
        raise ValueError("The hypothesis, or one of its rows, mentions no estimate.")
    return Hypothesis(matrix, np.broadcast_to(values, matrix.shape[:1]))


def _as_matrix(matrix: Any, table: EstimateTable) -> sparse.csr_array:
    if isinstance(matrix, pd.Series):
        matrix = matrix.to_frame().T
    if isinstance(matrix, pd.DataFrame) and not isinstance(matrix.columns, pd.RangeIndex):
        rows = table.rows(matrix.columns, "The hypothesis")  # labelled weights follow their labels
        matrix = matrix.to_numpy(float) @ Hypothesis.all_zero(rows, len(table.names)).matrix
    result = sparse.csr_array(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix), dtype=float)
    result.eliminate_zeros()
    return result


def _parse(text: str, names: list[str]) -> tuple[sparse.csr_array, FloatArray]:
    """patsy parses one equation at a time, with stand-ins for the few names in it."""
    weights: list[FloatArray] = []
    columns: list[list[int]] = []
    values: list[float] = []
    for equation in _mark_names(text, names).split(","):
        if not equation.strip():
            raise ValueError("The hypothesis, or one of its equations, is empty.")
        rows = list(dict.fromkeys(_MARKED.findall(equation)))
        template = _with_stand_ins(equation, rows)
        try:
            constraint = _read_template(template, len(rows))
        except patsy.PatsyError as error:
            shown = _MARKED.sub(lambda match: names[int(match[1])], equation).strip()
            raise ValueError(
                f"Cannot read the hypothesis {shown!r}: {error.message}. The names are {listing(names)}."
            ) from None
        except RecursionError:
            raise ValueError(f"An equation in {len(rows):,} names is too long; pass a matrix.") from None
        weights += list(constraint.coefs)
        columns += [[int(row) for row in rows]] * len(constraint.coefs)
        values += list(constraint.constants[:, 0])
    parts = np.hstack(weights), np.hstack(columns), np.cumsum([0, *map(len, columns)])
    return sparse.csr_array(parts, shape=(len(values), len(names))), np.array(values)


def _mark_names(text: str, names: list[str]) -> str:
    """Mark each whole name, bare or in backticks. Longer names win."""
    rows = {name: row for row, name in enumerate(names) if name and name in text}
    choices = "|".join(map(re.escape, sorted(rows, key=len, reverse=True))) or "(?!)"

    def mark(match: re.Match[str]) -> str:
        is_value = text.rfind("=", 0, match.start()) > text.rfind(",", 0, match.start())
        if is_value and _NUMBER.fullmatch(match[0]):  # in "0 = 0", only the first can be a column
            return match[0]
        return f"{_MARK}{rows[match[1] or match[2]]}{_MARK}"

    return re.sub(rf"`({choices})`|(?<![A-Za-z0-9_.])({choices})(?![\w.])", mark, text)


def _with_stand_ins(equation: str, rows: list[str]) -> str:
    return _MARKED.sub(lambda match: f"@{rows.index(match[1])}@", equation)


@lru_cache(maxsize=64)
def _read_template(template: str, count: int) -> Any:
    return patsy.DesignInfo([f"@{place}@" for place in range(max(1, count))]).linear_constraint(template)
