"""The Python code inside a formula, and what it learns from the fitted rows.

``center(x)``, ``bs(x, df=4)`` and ``x.mean()`` all depend on the whole column. So every step of the code is
intercepted: while fitting, its state or its summary value is recorded, and for new data it is replayed.
"""

import functools
import unicodedata
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from semiparsim._typing import BoolArray
from semiparsim.exceptions import listing, suggestion
from semiparsim.formula.code import Syntax, analyse, compile_code, names_replayed
from semiparsim.formula.comparisons import Comparisons
from semiparsim.formula.environment import SUMMARY_SIZE, Environment, builtins_among, is_builtin
from semiparsim.formula.outside import name_outside_parts
from semiparsim.formula.syntax import Factor
from semiparsim.frames.convert import as_floats
from semiparsim.frames.table import Table
from semiparsim.frames.text import refuse_numbers_as_text

_LABELLED = (pd.Series, pd.DataFrame)


@dataclass(frozen=True)
class Labels:
    """Values to code as dummies: what ``C()`` returns."""

    values: Any
    contrast: Any = None
    levels: Any = None
    is_explicit: bool = True  # False for a text, boolean or category column outside C()


def _categorical(data: Any, contrast: Any = None, levels: Any = None) -> Labels:
    if isinstance(data, Labels):
        return Labels(data.values, contrast or data.contrast, data.levels if levels is None else levels)
    return Labels(data, contrast, levels)


@dataclass(frozen=True)
class Expression:
    """One factor of a formula, tied to the variables that it reads."""

    factor: Factor
    variables: dict[str, str]  # as written in the code -> as named in the table
    environment: Environment | None = None
    summaries: dict[int, Any] = field(default_factory=dict)  # by step, such as the value of x.mean()
    states: dict[int, dict[str, Any]] = field(default_factory=dict)  # by call, of patsy's stateful transforms
    code: str | None = None  # what runs, if parts of the source have become variables or constants
    only_for: str | None = None  # if the code mixes rows: the fingerprint of the data that it ran on

    @classmethod
    def resolve(cls, factor: Factor, table: Table, namespace: Mapping[str, Any]) -> tuple[Expression, Table]:
        """Find each name in the data or else in `namespace`, whose per-row variables join the table."""
        if factor.is_column:
            return cls(factor, {factor.source: factor.source}), table
        code, parts = name_outside_parts(
            factor.source, lambda name: _column_named(name, table) is not None, namespace, table.rows.total
        )
        syntax, namespace = analyse(code), ChainMap(parts, namespace)  # type: ignore[arg-type]
        variables, environment = {}, {}
        for name in syntax.operands:
            if (column := _column_named(name, table)) is not None:
                variables[name] = column
            elif name in namespace and _has_rows(namespace[name], table.rows.total):
                variables[name], table = name, table.adding({name: namespace[name]})
            elif name in namespace:
                environment[name] = namespace[name]
            elif not is_builtin(name) or name == factor.source:
                hint = suggestion(name, table.positions) or f" The columns are {listing(table.positions, 5)}."
                raise ValueError(
                    f"The formula uses {name!r}, which is neither a column of the data nor a variable of the "
                    f"caller.{hint} Put names with spaces or signs in backticks."
                )
        for name in syntax.functions:
            if callable(namespace.get(name)):
                environment[name] = namespace[name]
            elif not is_builtin(name):
                raise ValueError(
                    f"The formula calls {name!r}, which is not a function that the caller can see."
                )
        return cls(factor, variables, Environment(environment), code=code if parts else None), table

    @property
    def mixes_rows(self) -> bool:
        """Whether a row's value depends on other rows in a way that cannot be replayed."""
        return self.only_for is not None

    @property
    def is_elementwise(self) -> bool:
        """Whether the text alone shows that each row's value comes from that row."""
        if self.environment is None:
            return True
        return analyse(self.code or self.factor.source).is_elementwise and all(
            isinstance(value, ModuleType) or pd.api.types.is_scalar(value)
            for value in self.environment.values.values()
        )

    def pruned(self) -> Expression:
        """Without the variables and functions that only its summaries needed."""
        if self.environment is None or not self.summaries:
            return self
        names = names_replayed(self.code or self.factor.source, self.summaries)
        return replace(
            self,
            variables={name: column for name, column in self.variables.items() if name in names},
            environment=Environment({k: value for k, value in self.environment.values.items() if k in names}),
        )

    def evaluate(self, table: Table, comparisons: Comparisons, learn_from: BoolArray | None = None) -> Any:
        """Run the code. With `learn_from`, record its summaries, and fit its transforms to those rows."""
        if self.environment is None:
            return table[self.factor.source]
        syntax = analyse(code := self.code or self.factor.source)
        data = {name: _operand(table[column], syntax) for name, column in self.variables.items()}
        scope = builtins_among((*syntax.operands, *syntax.functions)) | self.environment.values
        scope |= {
            "_data_": data,
            "_call_": functools.partial(self._call, len(table), learn_from),
            "_kept_": self.summaries if learn_from is None else {},
            "_keep_": functools.partial(self._keep, None if learn_from is None else table),
            "_compare_": comparisons,
            "_truth_": _truth,
            "_caret_": _caret,
        }
        try:
            with np.errstate(all="ignore"):  # NaN is dropped and infinity refused later, by name
                return eval(compile_code(code, frozenset(data)), scope)
        except Exception as error:
            for name, values in data.items():
                if isinstance(values, pd.Series) and values.dtype.kind == "O":
                    refuse_numbers_as_text(name, values.dropna().unique().tolist())
            raise ValueError(f"Cannot evaluate {self.factor.name!r} in the formula: {error}") from error

    def _call(
        self,
        n: int,
        learn_from: BoolArray | None,
        slot: int,
        function: Callable[..., Any],
        /,
        *args: Any,
        **options: Any,
    ) -> Any:
        if function is patsy.builtins.C:
            return _categorical(*args, **options)
        if hasattr(function, "__patsy_stateful_transform__"):
            transform = function.__patsy_stateful_transform__()
            return self._apply_stateful(transform, n, learn_from, slot, args, options)
        return function(*args, **options)

    def _keep(self, learnt: Table | None, slot: int, inner: list[int], value: Any) -> Any:
        """While learning, record `value` if it is a summary, in place of the `inner` steps that led to it."""
        if learnt is not None and _is_summary(value, learnt):
            for step in inner:
                self.summaries.pop(step, None)
            self.summaries[slot] = value
        return value

    def _apply_stateful(
        self,
        transform: Any,
        n: int,
        learn_from: BoolArray | None,
        slot: int,
        args: tuple,
        options: dict[str, Any],
    ) -> Any:
        """Apply `transform` to the usable rows alone: one NaN would spoil its state, and so every row."""
        usable = np.ones(n, dtype=bool) if learn_from is None else learn_from.copy()
        for arg in args:
            if _has_rows(arg, n):
                usable &= np.asarray(pd.notna(arg)).reshape(n, -1).all(axis=1)
        index = next((arg.index for arg in args if isinstance(arg, _LABELLED) and len(arg) == n), None)
        args = tuple(_on_rows(arg, usable) if _has_rows(arg, n) else arg for arg in args)
        if not usable.any():
            return np.full(n, np.nan) if index is None else pd.Series(np.nan, index)
        arrays = (np.asarray(arg) for arg in args if hasattr(arg, "shape"))
        if any(np.isinf(array).any() for array in arrays if array.dtype.kind == "f"):
            raise ValueError("its argument has infinite values.")
        if learn_from is not None:
            transform.memorize_chunk(*args, **options)
            transform.memorize_finish()
            self.states[slot] = dict(vars(transform))
        vars(transform).update(self.states[slot])
        values = transform.transform(*args, **options)
        if isinstance(values, _LABELLED) and index is not None:
            return values.set_axis(np.flatnonzero(usable)).reindex(range(n)).set_axis(index)
        values = np.asarray(values)
        spread = np.full(
            (n, *values.shape[1:]), np.nan, dtype=float if values.dtype.kind in "iuf" else object
        )
        spread[usable] = values
        return spread


def _column_named(name: str, table: Table) -> str | None:
    if name in table:
        return name
    # Python's parser normalises identifiers, so that a micro sign becomes a Greek mu.
    odd = (column for column in table.positions if not column.isascii())
    return next((column for column in odd if unicodedata.normalize("NFKC", column) == name), None)


def _has_rows(value: Any, n: int) -> bool:
    if isinstance(value, list):
        return len(value) == n
    return isinstance(shape := getattr(value, "shape", None), tuple) and shape[:1] == (n,)


def _on_rows(value: Any, mask: BoolArray) -> Any:
    return value[mask] if isinstance(value, _LABELLED) else np.asarray(value)[mask]


def _is_summary(value: Any, table: Table) -> bool:
    """Whether `value` is a scalar, or too small to have an entry for each row, as quantiles are."""
    if not isinstance(value, np.ndarray | pd.Series):
        return pd.api.types.is_scalar(value)
    if value.size > min(SUMMARY_SIZE, len(table) // 2):
        return False
    labels = table.rows.labels
    is_labelled_alike = isinstance(value, pd.Series) and value.index.names == labels.names
    return not (is_labelled_alike and pd.Series(value).index.isin(labels).all())  # some rows are no summary


def _truth(condition: Any) -> BoolArray:
    condition = np.asarray(condition)
    return np.where(pd.isna(condition), False, condition).astype(bool)


def _caret(left: Any, right: Any) -> Any:
    """Python's exclusive or, but only of dummies: on other numbers, a power was meant."""
    if not all(np.isin(side, (0, 1)).all() for side in (left, right)):
        raise ValueError("^ is not a power in Python. Write ** instead, as in I(x**2).")
    return left ^ right


def _operand(values: Any, syntax: Syntax) -> Any:
    """A copy that the code may change. Integers become floats where they could wrap around or hold NA."""
    is_integer = isinstance(values, pd.Series) and values.dtype.kind in "iu"
    if is_integer and not syntax.makes_labels and (syntax.may_overflow or values.hasnans):
        return as_floats(values)
    return values.copy()
