"""From the arguments of `screen` to one checked problem and its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.exceptions import listing
from semiparsim.formula.evaluate import evaluate_formula
from semiparsim.frames.convert import complete_rows
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.parallel import Workers
from semiparsim.screening.columns import LabelledColumns
from semiparsim.stats.screening.candidates import Candidates, shifted_floats
from semiparsim.stats.screening.methods import CodedColumns, Problem, dummies

_MIN_ROWS = 4


@dataclass(frozen=True)
class Inputs:
    """The outcome, candidates and conditioning columns on the same rows, gaps included."""

    outcome: LabelledColumns
    given: LabelledColumns
    candidates: Candidates
    column_names: pd.Index  # of ``candidates.values``
    variables: pd.Index  # the name of each candidate
    positions: IntArray | None  # for a plain array, each candidate's column; None if names go out
    total_rows: int

    @classmethod
    def from_arrays(cls, endog: Any, exog: Any, given: Any, groups: Any) -> Inputs:
        """From arrays or tables. Rows pair by label where both sides have labels, else by position."""
        outcome, columns = LabelledColumns.read(endog, "endog", "y"), LabelledColumns.read(exog, "exog", "x")
        n = columns.values.shape[0]
        keys = _column_keys(given, columns.labels, n)
        used = columns.find(keys or [], "given")
        controls = columns.take(used) if given is None or keys else LabelledColumns.read(given, "given", "z")
        rows = Rows.of(outcome.index if columns.index is None else columns.index, n)
        screened = np.setdiff1d(np.arange(len(columns.labels)), used)
        if len(screened) == 0:
            raise ValueError("given names every column of exog, which leaves none to screen.")
        if groups is None:
            codes, variables = np.arange(len(screened)), columns.labels[screened]
        else:
            codes, variables = columns.group_labels(groups)[screened].factorize()
        return cls(
            _on_rows(outcome, rows, "endog"),
            _on_rows(controls, rows, "given"),
            *_grouped(columns, screened, codes),
            variables,
            None if columns.named or groups is not None else screened,
            n,
        )

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, given: Any, namespace: Mapping[str, Any], missing: str
    ) -> Inputs:
        """From a formula, each of whose terms is one candidate."""
        table = Table.of(data, formula)
        names = [str(key) for key in _column_keys(given, table.frame.columns, len(table)) or []]
        evaluated = evaluate_formula(formula, table, namespace, missing=missing, reserved=names)
        if not evaluated.outcomes:
            raise ValueError("The formula has no outcome. Put one or more to the left of the ~.")
        outcome = LabelledColumns.read({str(y.name): y.array for y in evaluated.outcomes}, "The outcome", "y")
        if names:
            given = {name: evaluated.table.lookup(name, "given").array for name in names}
        controls = outcome.take(np.arange(0)) if given is None else LabelledColumns.read(given, "given", "z")
        terms = {name: columns for name, columns in evaluated.design.terms.items() if name not in names}
        if not terms:
            raise ValueError("given names every term of the formula, which leaves none to screen.")
        bounds = np.cumsum([0, *map(len, terms.values())])
        return cls(
            _on_rows(outcome, evaluated.rows, "The outcome"),
            _on_rows(controls, evaluated.rows, "given"),
            Candidates(evaluated.exog, np.concatenate(list(terms.values())), bounds),
            pd.Index(evaluated.design.names),
            pd.Index(list(terms)),
            None,
            len(table),
        )

    def problem(self, missing: str, workers: Workers) -> Problem:
        """The arrays on the complete rows."""
        complete = complete_rows(self.outcome.values, self.outcome.labels.tolist(), missing)
        complete &= complete_rows(self.given.values, self.given.labels.tolist(), missing)
        if missing == "drop":
            complete &= ~self.candidates.incomplete_rows(workers)
        if (n := int(complete.sum())) < _MIN_ROWS:
            raise ValueError(f"Screening needs at least {_MIN_ROWS} complete rows; the data have {n}.")
        outcome, given = (CodedColumns(c.values[complete], c.categorical) for c in (self.outcome, self.given))
        if (constant := (outcome.values == outcome.values[0]).all(axis=0)).any():
            raise ValueError(f"The outcome {listing(self.outcome.labels[constant])} is constant.")
        candidates = self.candidates if complete.all() else replace(self.candidates, rows=complete)
        return Problem(outcome, candidates, given, np.ones(n))


def _column_keys(given: Any, labels: pd.Index, n: int) -> list[Any] | None:
    """The columns that `given` names; None if it holds values, or is None."""
    if isinstance(given, str | Integral):
        return [given]
    if isinstance(given, list | tuple | pd.Index) and all(isinstance(key, str | Integral) for key in given):
        if len(given) == 0:
            raise ValueError("given is empty. Pass None to condition on nothing.")
        if len(given) != n or all(isinstance(key, str) and key in labels for key in given):
            return list(given)
    return None


def _on_rows(columns: LabelledColumns, rows: Rows, what: str) -> LabelledColumns:
    values = shifted_floats(np.asarray(columns.values))
    return replace(columns, values=values[rows.locate(columns.index, len(values), what)], index=None)


def _grouped(columns: LabelledColumns, screened: IntArray, codes: IntArray) -> tuple[Candidates, pd.Index]:
    """The `screened` columns gathered by their `codes`, with dummies for categories; and their names."""
    values, names = columns.values, columns.labels
    if (is_factor := columns.categorical[screened]).any():
        factors = screened[is_factor]
        # A factor with no level at all stays as it is, so that its gaps are still found.
        blocks = [values[:, [j]] if np.isnan(values[:, j]).all() else dummies(values[:, j]) for j in factors]
        widths = [block.shape[1] for block in blocks]
        screened = np.r_[screened[~is_factor], len(names) + np.arange(sum(widths))]
        codes = np.r_[codes[~is_factor], np.repeat(codes[is_factor], widths)]
        values, names = np.column_stack([values, *blocks]), names.append(names[factors].repeat(widths))
    order = np.argsort(codes, kind="stable")
    return Candidates(values, screened[order], np.r_[0, np.cumsum(np.bincount(codes))]), names
