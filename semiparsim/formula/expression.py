"""The Python code inside a formula, and what it learns from the fitted rows.

``center(x)``, ``bs(x, df=4)`` and ``x.mean()`` all depend on the whole column. So every call in the code is
intercepted: while fitting, its state or its summary value is recorded, and for new data it is replayed.
"""

import functools
import numbers
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from semiparsim._typing import BoolArray
from semiparsim.exceptions import listing, suggestion
from semiparsim.formula.code import Syntax, analyse, compile_code
from semiparsim.formula.environment import Environment, builtin, is_builtin
from semiparsim.formula.syntax import Factor
from semiparsim.frames.convert import as_floats
from semiparsim.frames.table import Table
from semiparsim.frames.text import refuse_numbers_as_text

_SUMMARY_SIZE = 100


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
    summaries: dict[int, Any] = field(default_factory=dict)  # by call, such as the value of x.mean()
    states: dict[int, dict[str, Any]] = field(default_factory=dict)  # by call, of patsy's stateful transforms

    @classmethod
    def resolve(
        cls, factor: Factor, table: Table, namespace: Mapping[str, Any]
    ) -> tuple["Expression", Table]:
        """Find each name in the data or else in `namespace`, whose per-row variables join the table."""
        if factor.is_column:
            return cls(factor, {factor.source: factor.source}), table
        syntax = analyse(factor.source)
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
        return cls(factor, variables, Environment(environment)), table

    @property
    def hides_missing(self) -> bool:
        """Whether a comparison would turn a missing value into False."""
        return not self.factor.is_column and analyse(self.factor.source).hides_missing

    def evaluate(self, table: Table, learn_from: BoolArray | None = None) -> Any:
        """Run the code. With `learn_from`, stateful transforms are first fitted to those rows."""
        if self.environment is None:
            return table[self.factor.source]
        syntax = analyse(self.factor.source)
        data = {name: _operand(table[column], syntax) for name, column in self.variables.items()}
        scope = {name: builtin(name) for name in (*syntax.operands, *syntax.functions) if is_builtin(name)}
        scope |= self.environment.values
        scope |= {"_data_": data, "_call_": functools.partial(self._call, len(table), learn_from)}
        try:
            with np.errstate(all="ignore"):  # NaN is dropped and infinity refused later, by name
                return eval(compile_code(self.factor.source, frozenset(data)), scope)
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
        if learn_from is None and slot in self.summaries:
            return self.summaries[slot]
        value = function(*args, **options)
        is_summary = isinstance(value, numbers.Number | np.ndarray) and not _has_rows(value, n)
        if learn_from is not None and is_summary and np.size(value) <= _SUMMARY_SIZE:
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
    ) -> np.ndarray:
        """Apply `transform` to the usable rows alone: one NaN would spoil its state, and so every row."""
        usable = np.ones(n, dtype=bool) if learn_from is None else learn_from.copy()
        for arg in args:
            if _has_rows(arg, n):
                usable &= np.asarray(pd.notna(arg)).reshape(n, -1).all(axis=1)
        args = tuple(np.asarray(arg)[usable] if _has_rows(arg, n) else arg for arg in args)
        if not usable.any():
            return np.full(n, np.nan)
        if any(np.isinf(arg).any() for arg in args if isinstance(arg, np.ndarray) and arg.dtype.kind == "f"):
            raise ValueError("its argument has infinite values.")
        if learn_from is not None:
            transform.memorize_chunk(*args, **options)
            transform.memorize_finish()
            self.states[slot] = dict(vars(transform))
        vars(transform).update(self.states[slot])
        values = np.asarray(transform.transform(*args, **options))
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


def _operand(values: Any, syntax: Syntax) -> Any:
    """A copy that the code may change. Integers become floats where they could wrap around or hold NA."""
    is_integer = isinstance(values, pd.Series) and values.dtype.kind in "iu"
    if is_integer and not syntax.makes_labels and (syntax.may_overflow or values.hasnans):
        return as_floats(values)
    return values.copy()
