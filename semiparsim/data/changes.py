"""From ``get_margeff(at=, by=)`` to the scenarios that `semiparsim.effects.average` averages."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.model_data import ModelData
from semiparsim.exceptions import listing, suggestion
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.variables import Counterfactual, Move, column_move
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.scenario import Change, Origin, Scenario

_Setting = dict[str, Any]  # variable -> value
_MOST_FRACTIONS = 50  # distinct values of a column of `by` that are not all whole numbers
_FIXED = Reason(Cause.ALIASED, "moves no column that has an estimate")


@dataclass(frozen=True)
class EffectPlan:
    """The effects to report. `scenarios` yields the `estimable` ones, in order, and can be read once."""

    scenarios: Iterable[Scenario]
    labels: pd.DataFrame  # "term", then the value of each variable in `at` and `by`
    names: list[str]
    discrete: BoolArray  # a change of level, not a slope
    estimable: BoolArray
    absent: dict[int, Reason]  # why each of the others is not
    redundant: set[int]  # aliased columns whose variables enter no estimable column


@dataclass(frozen=True)
class _Effect:
    term: str
    entered: IntArray  # every column of its variable
    change: Change


def plan_effects(
    data: ModelData, at: Any = None, by: Any = None, columns: IntArray | None = None
) -> EffectPlan:
    """One effect per variable or level that moves one of `columns`, for each case of `at` and `by`."""
    settings, (groups, codes) = _settings(at, data), _groups(by, data)
    if shared := [name for name in groups[0] if name in settings[0]]:
        raise ValueError(f"{listing(shared)} is in both at and by. Set it, or group by it.")
    wanted = None if columns is None else set(columns.tolist())
    effects, omitted = _effects(data, {}, wanted), data.identification.combinations
    moved = [effect.change.columns.tolist() for effect in effects]
    main = [some or effect.entered.tolist() for some, effect in zip(moved, effects, strict=True)]
    chosen = [k for k in range(len(effects)) if wanted is None or not wanted.isdisjoint(main[k])]
    estimable = [k for k in chosen if any(column not in omitted for column in moved[k])]

    def scenarios() -> Iterator[Scenario]:
        for setting in settings:
            current = _effects(data, setting, wanted) if setting else effects
            changes = [_checked(current[k]) for k in estimable]
            yield Scenario(changes, _exog_at(data, setting) if setting else None, codes)

    cases = [setting | group for setting in settings for group in groups]
    terms = [effects[k].term for k in chosen]
    labels = pd.DataFrame([list(case.values()) for case in cases for _ in terms], columns=list(cases[0]))
    labels = labels.rename(columns={"term": "term_"}).reindex(range(len(cases) * len(terms)))
    labels.insert(0, "term", terms * len(cases))
    is_estimable = np.tile(np.isin(chosen, estimable), len(cases))
    firsts = {row: main[chosen[row % len(chosen)]][0] for row in np.flatnonzero(~is_estimable).tolist()}
    return EffectPlan(
        scenarios(),
        labels,
        names=[term + _suffix(case) for case in cases for term in terms],
        discrete=np.tile([effects[k].change.origin is not None for k in chosen], len(cases)),
        estimable=is_estimable,
        absent={row: data.identification.reasons[j] if j in omitted else _FIXED for row, j in firsts.items()},
        redundant=_redundant(data),
    )


def _plain_columns(data: ModelData) -> Mapping[str, int]:
    """The variables that are columns of the design by themselves."""
    if isinstance(data.regressors.design, FormulaDesign):
        return data.regressors.design.plain
    return dict(zip(data.names, itertools.count()))


def _redundant(data: ModelData) -> set[int]:
    known, design = data.identification, data.regressors.design
    aliased = {column for column in known.combinations if known.reasons[column].cause is Cause.ALIASED}
    if not isinstance(design, FormulaDesign):
        return aliased
    blocks = [
        (
            set(range(first, first + len(block.names))),
            {name for factor in block.factors for name in design.expressions[factor].variables.values()},
        )
        for first, block in design.blocks
    ]
    live = {name for columns, names in blocks if columns - aliased for name in names}
    return aliased.difference(*(columns for columns, names in blocks if names & live))


def _moves(data: ModelData, setting: _Setting, wanted: set[int] | None) -> Iterator[Move]:
    discrete = set(data.estimable[data.sample.discrete].tolist())
    for name, column in _plain_columns(data).items():
        if wanted is None or column in wanted:
            yield column_move(name, column, data.observed.exog[:, column], column in discrete)
    if isinstance(data.regressors.design, FormulaDesign):
        yield from Counterfactual(data.regressors.design, data.observed.table, setting).moves(wanted)


def _effects(data: ModelData, setting: _Setting, wanted: set[int] | None) -> list[_Effect]:
    """Each move, cut down as it comes to the columns that it changes."""
    effects, origin = [], None
    for move in _moves(data, setting, wanted):
        if move.low is None or move.high is None:
            origin, step = None, np.asarray(move.slope)
        else:
            origin = origin if origin and origin.values is move.low else Origin(move.columns, move.low)
            with np.errstate(invalid="ignore"):
                step = move.high - move.low
        if len(move.columns):
            moves = (step != 0).any(axis=0)
            change = Change(move.columns[moves], step[:, moves], origin)
            effects.append(_Effect(move.term, origin.columns if origin else move.columns, change))
    return sorted(effects, key=lambda effect: effect.entered[0])


def _checked(effect: _Effect) -> Change:
    if not np.isfinite(effect.change.step).all():
        raise ValueError(
            f"The effect of {effect.term!r} is undefined: the formula is not finite at these values."
        )
    return effect.change


def _exog_at(data: ModelData, setting: _Setting) -> FloatArray:
    exog, plain = data.observed.exog.copy(order="F"), _plain_columns(data)
    for name in setting.keys() & plain.keys():
        exog[:, plain[name]] = setting[name]
    if isinstance(data.regressors.design, FormulaDesign):
        columns, values = Counterfactual(data.regressors.design, data.observed.table, setting).held_columns()
        if not np.isfinite(values).all():
            raise ValueError(f"The formula is not finite at {_suffix(setting).removeprefix(' | ')}.")
        exog[:, columns] = values
    return exog


def _settings(at: Any, data: ModelData) -> list[_Setting]:
    """Every combination of the values in `at`."""
    if at is None or (isinstance(at, str) and at == "overall"):
        return [{}]
    if not isinstance(at, Mapping):
        raise ValueError(
            f"at must be a dict of variables and their values, such as {{'age': [30, 50]}}; got {at!r}."
        )
    known = (
        data.regressors.design.variables
        if isinstance(data.regressors.design, FormulaDesign)
        else set(data.names)
    )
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


def _groups(by: Any, data: ModelData) -> tuple[list[_Setting], IntArray | None]:
    """Each combination of the values of `by`, and each row's code; -1 where a value is missing."""
    if by is None:
        return [{}], None
    specs = by if isinstance(by, list | tuple) and len(by) < data.nobs else [by]
    if isinstance(by, pd.DataFrame):
        specs = [column for _, column in by.items()]
    columns = [_grouping(spec, data).reset_index(drop=True) for spec in specs]
    names = [
        f"group{k or ''}" if column.name is None else str(column.name) for k, column in enumerate(columns)
    ]
    for name, column in zip(names, columns, strict=True):
        _refuse_continuous(name, column)
    frame = pd.DataFrame(dict(enumerate(columns)))
    if frame.dropna().empty:
        raise ValueError("by gives no group: it is empty, or all its values are missing.")
    found = frame.groupby(list(frame.columns), observed=True)
    keys = found.size().index.to_frame().itertuples(index=False)
    return [dict(zip(names, key, strict=True)) for key in keys], found.ngroup().fillna(-1).to_numpy(np.intp)


def _refuse_continuous(name: str, column: pd.Series) -> None:
    """Numbers are labels only if they repeat, and are whole or few."""
    if column.dtype.kind not in "iuf":
        return
    values = column.dropna().drop_duplicates().to_numpy(float)
    if 2 * len(values) > len(column) or (
        len(values) > _MOST_FRACTIONS and (values != np.round(values)).any()
    ):
        raise ValueError(
            f"by needs groups, but {name!r} looks continuous: it has {len(values):,} distinct values. "
            f"Group it, as in by=pd.qcut(data[{name!r}], 4), or set it with at={{{name!r}: [...]}}. "
            "If the values are labels, convert them with astype('category')."
        )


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
