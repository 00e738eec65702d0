"""The options of a fit, checked against the method and the data, in the estimators' terms."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray, IntArray
from semiparsim.data import ModelData
from semiparsim.estimation.family import Family
from semiparsim.exceptions import suggestion
from semiparsim.frames.convert import complete_rows, numeric_matrix
from semiparsim.limits import require_memory
from semiparsim.pilots import Fixed, Pilot
from semiparsim.pilots.registry import resolve_pilot
from semiparsim.pilots.screened import Screened

# Each method's default scale.
METHODS = {"refined": "outcome", "liu-tao": "unit"}


def family_for(method: str, data: ModelData, keep: IntArray) -> Family:
    """The family that `method` fits. Options that it would ignore are refused."""
    if method == "refined":
        return data.outcome.family
    given = {
        "family": data.outcome.is_family_given and data.outcome.family != Family(),
        "linear": len(data.regressors.linear),
        "keep": len(keep),
    }
    if ignored := [option for option, is_given in given.items() if is_given]:
        raise ValueError(
            f"method={method!r} takes no {' or '.join(ignored)}. Leave it out, or use method='refined'."
        )
    return Family()


def read_targets(targets: Any, data: ModelData) -> IntArray:
    """The columns to report, if their errors fit in memory."""
    columns = np.arange(len(data.names)) if targets is None else data.regressors.pick(targets, "targets")
    if not len(columns):
        raise ValueError("targets is empty. Name the columns to report, or pass None for all.")
    (n, p), count = data.sample.exog.shape, len(columns)
    # A row of the inverse Hessian and three vectors for each target, and a working copy of the data.
    require_memory(
        8.0 * (count * (p + 3 * n) + n * p),
        f"Debiasing {count:,} of {p:,} columns on {n:,} rows",
        "Name only the coefficients that you need, as in fit(targets=['x1', 'x2']).",
    )
    return columns


def read_scale(normalize: Any, method: str, data: ModelData) -> str | int:
    """The scale's name, or the column that it sets to 1."""
    scale = METHODS[method] if normalize is None else normalize
    if isinstance(scale, str) and scale in METHODS.values():
        return scale
    try:
        columns = data.regressors.pick(scale, "normalize")
    except ValueError:
        hint = suggestion(scale, [*METHODS.values(), *data.names])
        raise ValueError(
            f"Unknown normalize {scale!r}; choose 'outcome', 'unit' or a column's name.{hint}"
        ) from None
    if len(columns) != 1:
        raise ValueError(f"normalize must name one column; {scale!r} has {len(columns)}.")
    reasons = data.omitted | dict.fromkeys(data.regressors.linear.tolist(), "is outside the link")
    if (column := int(columns[0])) in reasons:
        raise ValueError(f"Cannot normalize by {data.names[column]!r}, which {reasons[column]}.")
    return column


def read_seed(random_state: Any) -> int:
    """One integer that seeds all of a fit. None gives a fresh one, and leaves the global state alone."""
    if isinstance(random_state, numbers.Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise ValueError(
        f"random_state must be an integer of at least 0, a Generator or None; got {random_state!r}."
    )


def bind_pilot(pilot: str | Pilot, data: ModelData, seen: IntArray) -> Pilot:
    """The pilot, with any names in its options turned into arrays. It will see the columns `seen`."""
    pilot = resolve_pilot(pilot)
    if isinstance(pilot, Fixed):
        return pilot.on_columns(data.names, seen)
    if isinstance(pilot, Screened) and pilot.given is not None:
        return replace(pilot, given=_given_matrix(pilot.given, data))
    return pilot


def _given_matrix(given: Any, data: ModelData) -> FloatArray:
    table = data.observed.table
    if np.ndim(given) == 0 or (np.ndim(given) == 1 and len(given) < len(table)):
        items = [given] if np.ndim(given) == 0 else list(given)
        return np.hstack([_given_columns(item, data) for item in items])
    values, labels, index = numeric_matrix(given, "given")
    values = values[table.rows.locate(index, len(values), "given")]
    complete_rows(values, labels.tolist(), "raise")
    return values


def _given_columns(item: Any, data: ModelData) -> FloatArray:
    """A column or term of the model, or else a column of the data that the formula leaves out."""
    table = data.observed.table
    if isinstance(item, str) and item in table and item not in data.regressors.terms:
        return _given_matrix(pd.get_dummies(table[item].to_frame(item), drop_first=True, dtype=float), data)
    return data.observed.exog[:, data.regressors.pick(item, "given")]
