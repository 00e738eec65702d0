"""From the formula's smooth terms and the option ``smooth`` to columns of the design."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.data.regressors import Regressors
from semiparsim.formula.smooths import SmoothCall, split_smooths
from semiparsim.identification.absorbed import find_span_within
from semiparsim.stats.absorption import Factors
from semiparsim.stats.moments import standardize
from semiparsim.terms.curves import Smooth

_MOST_GROUPS = 50


def with_smooths(
    regressors: Regressors, calls: Sequence[SmoothCall], option: Any, exog: FloatArray
) -> Regressors:
    """`regressors` with the terms that `calls` and the option ask for."""
    chooses = isinstance(option, bool | np.bool_) and bool(option)
    named = regressors.pick(() if option is None or isinstance(option, bool | np.bool_) else option, "smooth")
    written = [term for call in calls for term in _terms(call, regressors, exog)]
    terms = {term.key: term for term in (*written, *(Smooth(j, j) for j in named[:, None]))}
    for term in terms.values():
        names = ", ".join(regressors.design.names[j] for j in term.columns)
        if max(len(np.unique(exog[:, j])) for j in term.columns) < 3:
            raise ValueError(f"A curve needs at least three values, and {names!r} has fewer.")
        if len(set(np.isin(term.line, regressors.linear))) > 1:
            raise ValueError(f"linear names only a part of s({names}). Name the whole term.")
    hidden = np.unique([j for term in written for j in term.line]).astype(np.intp)
    return replace(regressors, smooths=tuple(terms.values()), chooses_smooths=chooses, hidden=hidden)


def require_curves_within(regressors: Regressors, exog: FloatArray, factors: Factors | None) -> None:
    """Refuse a curve that the fixed effects absorb. One whose line alone they absorb is identified."""
    for term in regressors.smooths:
        x = standardize(exog[:, term.columns]).values
        if not len(term.by) and not len(find_span_within(x**2, np.arange(x.shape[1]), factors).columns):
            names = ", ".join(regressors.design.names[j] for j in term.columns)
            raise ValueError(
                f"The fixed effects absorb s({names}), which does not vary within them. Drop it."
            )


def straight_parts(selection: Any, columns: Container[str]) -> Any:
    """A `selection` of columns, with each smooth term in it replaced by those of its straight part."""
    if not isinstance(selection, str | list | tuple):
        return selection
    items = []
    for item in [selection] if isinstance(selection, str) else selection:
        is_smooth = isinstance(item, str) and item.startswith("s(") and item not in columns
        for call in split_smooths(f"y ~ {item}", columns)[1] if is_smooth else ():
            items += [*call.arguments, *(f"{name}:{call.by}" for name in call.arguments if call.by)]
        items += [item] * (not is_smooth)
    return items


def _terms(call: SmoothCall, regressors: Regressors, exog: FloatArray) -> list[Smooth]:
    columns = np.array([_column(name, regressors) for name in call.arguments])
    if len(set(columns)) < len(columns):
        raise ValueError(f"s({', '.join(call.arguments)}) names one variable twice.")
    if call.by is None:
        return [Smooth(columns, columns)]
    by = regressors.pick(call.by, "by")
    patterns = np.unique(exog[:, by], axis=0)
    if len(patterns) > min(len(by) + 1, _MOST_GROUPS) or not np.isin(patterns, (0, 1)).all():
        raise ValueError(
            f"by={call.by} must be a dummy, or a factor with at most {_MOST_GROUPS} levels in the usual "
            f"coding. Write by=C({call.by}) for numbered groups, or s(x, {call.by}) for a surface."
        )
    slopes = np.array([regressors.pick(f"{name}:{call.by}", "by") for name in call.arguments])
    ordered = sorted(patterns, key=lambda pattern: pattern @ np.arange(1, len(by) + 1))
    return [
        Smooth(columns, np.concatenate([columns, slopes[:, each == 1].ravel()]), by, each) for each in ordered
    ]


def _column(name: str, regressors: Regressors) -> int:
    found: IntArray = regressors.pick(name, "s()")
    if len(found) != 1 or "[T." in regressors.design.names[found[0]]:
        raise ValueError(
            f"s() takes numeric variables, and {name!r} is none. For a curve in each group, "
            f"write s(x, by={name})."
        )
    return int(found[0])
