"""From a request for effects or predictions to the scenarios that `semiparsim.effects` averages."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.cases import (
    TYPICAL,
    Setting,
    case_labels,
    case_text,
    read_groups,
    read_settings,
    read_variable,
    typical,
)
from semiparsim.data.model_data import ModelData
from semiparsim.exceptions import listing
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.variables import Counterfactual, Move, Steps, column_move
from semiparsim.frames.convert import as_floats
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.scenario import Change, Origin, Scenario, Treatment

_GRID_POINTS, _TAIL = 30, 0.01
_FIXED = Reason(Cause.ALIASED, "moves no column that has an estimate")
_UNDEFINED = Reason(Cause.EMPTY_CELL, "needs values at which the formula is missing or infinite")


@dataclass(frozen=True)
class EffectPlan:
    """The rows to report. `scenarios` gives the `estimable` ones, in order."""

    scenarios: list[Scenario]
    labels: pd.DataFrame  # "term", then the value of each variable in `at` and `by`
    names: list[str]
    discrete: BoolArray  # a change of level, not a slope
    estimable: BoolArray
    absent: dict[int, Reason]  # why rows have no estimate; among them are all that are not `estimable`
    redundant: set[int]  # aliased columns whose variables enter no estimable column


@dataclass(frozen=True)
class _Effect:
    term: str
    entered: IntArray  # every column of its variable
    change: Change
    undefined: BoolArray  # (n,) or (1,): the rows where the formula fails, which `change` leaves at zero
    is_discrete: bool


class _Cases:
    """The settings and groups that `at` and `by` ask for."""

    def __init__(self, data: ModelData, at: Any, by: Any) -> None:
        self._data, self._statistic = data, at if isinstance(at, str) and at in TYPICAL else None
        self.settings, (self.groups, self.codes) = read_settings(at, data), read_groups(by, data)
        if shared := [name for name in self.groups[0] if name in self.settings[0]]:
            raise ValueError(f"{listing(shared)} is in both at and by. Set it, or group by it.")
        self.held = self.settings if self._statistic is None else [self._typical_setting()]

    def collapsed(self, values: FloatArray) -> FloatArray:
        """Columns at their mean or median, if `at` asks for that. Factors then stand at their shares."""
        if self._statistic is None:
            return values
        return typical(values, self._data.sample.weights, self.codes, self._statistic == "median")

    def origin(self, setting: Setting) -> tuple[Origin, BoolArray]:
        """The columns that `setting` changes, and the rows in which it leaves them undefined."""
        origin = _held_columns(self._data, setting)
        if self._statistic is not None:
            exog = _with(self._data.observed.exog, origin)
            own = exog.shape[1] - len(self._data.regressors.controls)  # each row keeps its controls
            origin = Origin(np.arange(own), self.collapsed(exog[:, :own]))
        known = np.isfinite(origin.values)
        return Origin(origin.columns, np.where(known, origin.values, 0)), np.asarray(~known.all(axis=1))

    def touched(self, rows: BoolArray) -> BoolArray:
        """Which groups have one of `rows`."""
        if self.codes is None or len(rows) == 1 or not rows.any():
            return np.full(len(self.groups), rows.any())
        return np.isin(np.arange(len(self.groups)), self.codes[rows])

    def require_defined(self, undefined: Sequence[BoolArray]) -> None:
        """Refuse if every setting leaves `undefined` rows in every group."""
        if all(self.touched(rows).all() for rows in undefined):
            where = case_text(self.settings[0]) or self._statistic
            raise ValueError(f"The formula is not finite at {where}.")

    def _typical_setting(self) -> Setting:
        data, is_zero = self._data, self._statistic == "zero"
        values = {name: data.observed.exog[:, column] for name, column in _plain_columns(data).items()}
        references: Setting = {}
        if isinstance(design := data.regressors.design, FormulaDesign):
            rows = Counterfactual(design, data.observed.table, {})
            values |= {
                name: as_floats(data.observed.table[name]).to_numpy() for name in rows.numbers(is_zero)
            }
            references = rows.references()
        if is_zero:
            return dict.fromkeys(values, 0) | references
        found = {name: self.collapsed(column[:, None])[:, 0] for name, column in values.items()}
        return {name: float(each[0]) if len(each) == 1 else each for name, each in found.items()}


def plan_effects(
    data: ModelData,
    at: Any = None,
    by: Any = None,
    columns: IntArray | None = None,
    variables: Any = None,
    steps: Steps = Steps(),  # noqa: B008 (it is frozen)
) -> EffectPlan:
    """One effect per variable or level that moves one of `columns`, for each case of `at` and `by`."""
    cases, wanted = _Cases(data, at, by), None if columns is None else set(columns.tolist())
    if variables is not None:
        variables = variables if pd.api.types.is_list_like(variables) else [variables]
        if not (variables := {read_variable(name, data, "variables") for name in variables}):
            raise ValueError("variables is empty. Name the variables to report, or pass None for all.")
        wanted = None
    effects, omitted = _effects(data, {}, wanted, variables, steps), data.identification.combinations
    moved = [effect.change.columns.tolist() for effect in effects]
    main = [some or effect.entered.tolist() for some, effect in zip(moved, effects, strict=True)]
    chosen = [k for k in range(len(effects)) if wanted is None or not wanted.isdisjoint(main[k])]
    estimable = [k for k in chosen if any(column not in omitted for column in moved[k])]
    is_estimable = np.isin(chosen, estimable)
    origins = [cases.origin(setting) for setting in cases.held]
    cases.require_defined([rows for _, rows in origins])
    scenarios, undefined = [], np.zeros((len(origins), len(cases.groups), len(chosen)), dtype=bool)
    for setting, (origin, rows), flags in zip(cases.held, origins, undefined, strict=True):
        exog = _with(data.observed.exog, origin) if len(origin.columns) else None
        current = effects if exog is None else _effects(data, setting, wanted, variables, steps, cases, exog)
        scenarios.append(Scenario([current[k].change for k in estimable], exog, cases.codes))
        for place, k in enumerate(chosen):
            flags[:, place] = cases.touched(rows | current[k].undefined)
    labels, names = case_labels(
        [effects[k].term for k in chosen],
        [setting | group for setting in cases.settings for group in cases.groups],
    )
    is_estimable = np.resize(is_estimable, len(names))
    firsts = {row: main[chosen[row % len(chosen)]][0] for row in np.flatnonzero(~is_estimable).tolist()}
    absent = {row: data.identification.reasons[j] if j in omitted else _FIXED for row, j in firsts.items()}
    absent |= dict.fromkeys(np.flatnonzero(undefined).tolist(), _UNDEFINED)
    discrete = np.resize(np.array([effects[k].is_discrete for k in chosen], dtype=bool), len(names))
    return EffectPlan(scenarios, labels, names, discrete, is_estimable, absent, _redundant(data))


def plan_predictions(data: ModelData, at: Any = None, by: Any = None) -> EffectPlan:
    """The mean outcome in each group of `by`, for each case of `at`."""
    cases = _Cases(data, at, by)
    origins, undefined = zip(*map(cases.origin, cases.held), strict=True)
    cases.require_defined(undefined)
    changes = [Change.level(origin) for origin in origins]
    labels, names = case_labels(
        [data.outcome.name], [setting | group for group in cases.groups for setting in cases.settings]
    )
    absent = dict.fromkeys(np.flatnonzero(np.array([*map(cases.touched, undefined)]).T).tolist(), _UNDEFINED)
    every = np.ones(len(names), dtype=bool)
    return EffectPlan(
        [Scenario(changes, None, cases.codes)], labels, names, ~every, every, absent, _redundant(data)
    )


def read_treatment(data: ModelData, name: str) -> tuple[list[str], list[str], Treatment]:
    """The names of a treatment's effects and of its levels, and the treatment itself."""
    moves = list(
        _moves(data, {}, None, {read_variable(name, data, "treatment")}, Steps(), data.observed.exog)
    )
    if moves and all(j in data.omitted for move in moves for j in move.columns.tolist()):
        first = int(moves[0].columns[0])
        raise ValueError(
            f"The treatment {name!r} has no effect to estimate: {data.names[first]!r} {data.omitted[first]}."
        )
    if not moves or any(move.levels is None for move in moves):
        raise ValueError(
            f"The treatment {name!r} must have two values, or be a factor such as C({name}). For the slope "
            "of a continuous variable use get_margeff()."
        )
    pairs = [move.levels for move in moves if move.levels]
    levels = [pairs[0][0], *(high for _, high in pairs)]
    codes = pd.Index(levels).get_indexer(_values(data, name))
    if len(set(levels)) < 2 or codes.min() < 0:
        raise ValueError(f"The treatment {name!r} needs two or more levels, and one of them in every row.")
    origins = [_held_columns(data, {name: level}) for level in levels]
    texts = [case_text({name: level}) for level in levels]
    for origin, text in zip(origins, texts, strict=True):
        if not np.isfinite(origin.values).all():
            raise ValueError(f"The formula is not finite at {text}, so some rows cannot have that treatment.")
    return [move.term for move in moves], texts, Treatment(codes, origins)


def variable_grid(data: ModelData, name: str) -> tuple[list[Any], bool]:
    """Values that span a variable, and whether they are its levels."""
    values, design = _values(data, name).dropna(), data.regressors.design
    factors = (
        Counterfactual(design, data.observed.table, {}).references()
        if isinstance(design, FormulaDesign)
        else {}
    )
    distinct = pd.factorize(values, sort=True)[1].tolist()
    has_levels = name in factors or values.dtype.kind not in "iuf" or len(distinct) <= 2
    if has_levels or len(distinct) <= _GRID_POINTS:
        return distinct, has_levels
    return np.linspace(values.quantile(_TAIL), values.quantile(1 - _TAIL), _GRID_POINTS).tolist(), False


def _values(data: ModelData, name: str) -> pd.Series:
    if name in data.observed.table:
        return data.observed.table[name]
    return pd.Series(data.observed.exog[:, data.names.index(name)])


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


def _moves(
    data: ModelData,
    setting: Setting,
    wanted: set[int] | None,
    variables: set[str] | None,
    steps: Steps,
    exog: FloatArray,
) -> Iterator[Move]:
    discrete = set(data.estimable[data.sample.discrete].tolist())
    for name, j in _plain_columns(data).items():
        if (wanted is None or j in wanted) and (variables is None or name in variables):
            yield column_move(name, j, data.observed.exog[:, j], exog[:, j], j in discrete, steps)
    if isinstance(data.regressors.design, FormulaDesign):
        rows = Counterfactual(data.regressors.design, data.observed.table, setting, steps)
        yield from rows.moves(wanted, variables)


def _effects(
    data: ModelData,
    setting: Setting,
    wanted: set[int] | None,
    variables: set[str] | None,
    steps: Steps,
    cases: _Cases | None = None,
    exog: FloatArray | None = None,
) -> list[_Effect]:
    """Each move, cut down as it comes to the columns that it changes."""
    effects, origin, low = [], None, None
    collapsed = np.asarray if cases is None else cases.collapsed
    for move in _moves(data, setting, wanted, variables, steps, data.observed.exog if exog is None else exog):
        if move.low is None or move.high is None:
            origin, low, step = None, None, collapsed(np.asarray(move.slope))
        else:
            if move.low is not low:
                low, start = move.low, collapsed(move.low)
                origin = Origin(move.columns, np.where(np.isfinite(start), start, 0))
            with np.errstate(invalid="ignore"):
                step = collapsed(move.high) - start
        if len(move.columns):
            moves, known = (step != 0).any(axis=0), np.asarray(np.isfinite(step).all(axis=1))
            change = Change(
                move.columns[moves], np.where(known[:, None], step[:, moves], 0), origin, move.per
            )
            is_discrete = origin is not None and move.per == 1
            effects.append(_Effect(move.term, move.columns, change, ~known, is_discrete))
    return sorted(effects, key=lambda effect: effect.entered[0])


def _held_columns(data: ModelData, setting: Setting) -> Origin:
    plain = _plain_columns(data)
    parts: list[Any] = [
        ([plain[name]], np.reshape(setting[name], (-1, 1))) for name in setting if name in plain
    ]
    if isinstance(data.regressors.design, FormulaDesign):
        parts.append(Counterfactual(data.regressors.design, data.observed.table, setting).held_columns())
    n = max((len(values) for _, values in parts), default=1)
    return Origin(
        np.array([j for columns, _ in parts for j in columns], dtype=np.intp),
        np.hstack(
            [np.empty((n, 0)), *(np.broadcast_to(values, (n, len(columns))) for columns, values in parts)]
        ),
    )


def _with(exog: FloatArray, origin: Origin) -> FloatArray:
    exog = exog.copy(order="F")
    exog[:, origin.columns] = origin.values
    return exog
