"""From ``get_margeff(at=, by=)`` to the scenarios that `semiparsim.inference.effects` averages."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.model_data import ModelData
from semiparsim.exceptions import listing, suggestion
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.variables import Counterfactual, Move, column_move
from semiparsim.inference.effects import Change, Scenario

_Setting = dict[str, Any]  # variable -> value


@dataclass(frozen=True)
class EffectPlan:
    """The effects to report. `scenarios` yields the `estimable` ones, in order, and can be read once."""

    scenarios: Iterable[Scenario]
    labels: pd.DataFrame  # "term", then the value of each variable in `at` and `by`
    names: list[str]
    discrete: BoolArray  # a change of level, not a slope
    estimable: BoolArray


def plan_effects(
    data: ModelData, at: Any = None, by: Any = None, columns: IntArray | None = None
) -> EffectPlan:
    """One effect per variable or level that moves one of `columns`, for each case of `at` and `by`."""
    settings, groups = _settings(at, data), _groups(by, data)
    if shared := [name for name in groups[0][0] if name in settings[0]]:
        raise ValueError(f"{listing(shared)} is in both at and by. Set it, or group by it.")
    wanted = None if columns is None else set(columns.tolist())
    moves = _moves(data, {}, wanted)
    chosen = [
        k for k, move in enumerate(moves) if wanted is None or not wanted.isdisjoint(_main_columns(move))
    ]
    unusable = data.identification.reasons
    # The first column that moves is the variable's lowest-order term. Aliased higher ones do no harm.
    estimable = [k for k in chosen if len(moved := moves[k].moved) and moved[0] not in unusable]

    def scenarios() -> Iterator[Scenario]:
        for setting in settings:
            current = _moves(data, setting, wanted) if setting else moves
            changes = [_change(current[k], data.estimable) for k in estimable]
            exog = _exog_at(data, setting) if setting else None
            yield from (Scenario(changes, exog, rows) for _, rows in groups)

    cases = [setting | group for setting in settings for group, _ in groups]
    terms = [moves[k].term for k in chosen]
    labels = pd.DataFrame([list(case.values()) for case in cases for _ in terms], columns=list(cases[0]))
    labels = labels.rename(columns={"term": "term_"}).reindex(range(len(cases) * len(terms)))
    labels.insert(0, "term", terms * len(cases))
    return EffectPlan(
        scenarios(),
        labels,
        names=[term + _suffix(case) for case in cases for term in terms],
        discrete=np.tile([moves[k].slope is None for k in chosen], len(cases)),
        estimable=np.tile(np.isin(chosen, estimable), len(cases)),
    )


def _plain_columns(data: ModelData) -> Mapping[str, int]:
    """The variables that are columns of the design by themselves."""
    if isinstance(data.design, FormulaDesign):
        return data.design.plain
    return dict(zip(data.names, itertools.count()))


def _moves(data: ModelData, setting: _Setting, wanted: set[int] | None) -> list[Move]:
    discrete = set(data.estimable[data.sample.discrete].tolist())
    moves = [
        column_move(name, column, data.observed.exog[:, column], column in discrete)
        for name, column in _plain_columns(data).items()
        if wanted is None or column in wanted
    ]
    if isinstance(data.design, FormulaDesign):
        moves += Counterfactual(data.design, data.observed.table, setting).moves(wanted)
    return sorted((move for move in moves if len(move.columns)), key=lambda move: move.columns[0])


def _main_columns(move: Move) -> list[int]:
    return (move.moved if len(move.moved) else move.columns).tolist()


def _change(move: Move, estimable: IntArray) -> Change:
    """`move` in the columns of the sample."""
    places = np.minimum(np.searchsorted(estimable, move.columns), len(estimable) - 1)
    used = estimable[places] == move.columns
    slope, low, high = (None if part is None else part[:, used] for part in (move.slope, move.low, move.high))
    if not all(np.isfinite(part).all() for part in (slope, low, high) if part is not None):
        raise ValueError(
            f"The effect of {move.term!r} is undefined: the formula is not finite at these values."
        )
    return Change(places[used], slope, low, high)


def _exog_at(data: ModelData, setting: _Setting) -> FloatArray:
    exog, plain = data.observed.exog.copy(order="F"), _plain_columns(data)
    for name in setting.keys() & plain.keys():
        exog[:, plain[name]] = setting[name]
    if isinstance(data.design, FormulaDesign):
        columns, values = Counterfactual(data.design, data.observed.table, setting).held_columns()
        if not np.isfinite(values).all():
            raise ValueError(f"The formula is not finite at {_suffix(setting).removeprefix(' | ')}.")
        exog[:, columns] = values
    return exog[:, data.estimable] if data.omitted else exog


def _settings(at: Any, data: ModelData) -> list[_Setting]:
    """Every combination of the values in `at`."""
    if at is None or (isinstance(at, str) and at == "overall"):
        return [{}]
    if not isinstance(at, Mapping):
        raise ValueError(
            f"at must be a dict of variables and their values, such as {{'age': [30, 50]}}; got {at!r}."
        )
    known = data.design.variables if isinstance(data.design, FormulaDesign) else set(data.names)
    grid = {}
    for key, given in at.items():
        if (name := str(key)) not in known:
            raise ValueError(
                f"at names {name!r}, which is not a variable of the model.{suggestion(name, known)}"
            )
        grid[name] = list(dict.fromkeys(given)) if pd.api.types.is_list_like(given) else [given]
        is_numeric = name not in data.observed.table or data.observed.table[name].dtype.kind in "biuf"
        if not grid[name] or not all(_is_value(value, is_numeric) for value in grid[name]):
            raise ValueError(
                f"at must give {name!r} {'finite numbers' if is_numeric else 'levels'}; got {given!r}."
            )
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _is_value(value: Any, is_numeric: bool) -> bool:
    if is_numeric:
        return isinstance(value, numbers.Real | np.bool_) and bool(np.isfinite(float(value)))
    return not pd.isna(value)


def _groups(by: Any, data: ModelData) -> Sequence[tuple[_Setting, BoolArray | None]]:
    """The rows of each combination of the values of `by`. A row where one is missing is in no group."""
    if by is None:
        return [({}, None)]
    specs = by if isinstance(by, list | tuple) and len(by) < data.nobs else [by]
    if isinstance(by, pd.DataFrame):
        specs = [column for _, column in by.items()]
    columns = [_grouping(spec, data).reset_index(drop=True) for spec in specs]
    names = [
        f"group{k or ''}" if column.name is None else str(column.name) for k, column in enumerate(columns)
    ]
    found = (
        pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(columns))), observed=True)
        if columns
        else []
    )
    groups = [
        (dict(zip(names, key, strict=True)), np.isin(np.arange(data.nobs), part.index)) for key, part in found
    ]
    if not groups:
        raise ValueError("by gives no group: it is empty, or all its values are missing.")
    return groups


def _grouping(spec: Any, data: ModelData) -> pd.Series:
    if np.ndim(spec) == 0 and str(spec) not in data.observed.table and str(spec) in data.names:
        return pd.Series(data.observed.exog[:, data.names.index(str(spec))], name=spec)
    return data.observed.table.lookup(str(spec) if np.ndim(spec) == 0 else spec, "by")


def _suffix(case: _Setting) -> str:
    shown = (
        f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in case.items()
    )
    return f" | {', '.join(shown)}" if case else ""
