"""The options of a fit, checked against the method and the data, in the estimators' terms."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray, IntArray
from semiparsim.data import ModelData
from semiparsim.exceptions import suggestion
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.state import Resampling
from semiparsim.frames.convert import complete_rows, numeric_matrix
from semiparsim.inference.covariance import Covariance
from semiparsim.limits import require_memory
from semiparsim.losses.family import Family
from semiparsim.parallel import Workers
from semiparsim.pilots import Fixed, Pilot
from semiparsim.pilots.registry import resolve_pilot
from semiparsim.pilots.screened import Screened
from semiparsim.terms.index import MOST_KNOTS

# Each method's default scale.
METHODS = {"refined": "outcome", "liu-tao": "unit"}
_REPS = 200
_VECTORS = 8 * MOST_KNOTS  # of the length of the data, which the link needs at the peak of a fit


@dataclass(frozen=True)
class Asked:
    """The arguments of `SingleIndexModel.fit`, as they were given."""

    method: str
    pilot: str | Pilot
    select: bool | None
    link_df: float | None
    monotone: bool | None
    keep: Any
    targets: Any
    normalize: Any
    cov_type: str | None
    cov_kwds: Mapping[str, Any] | None
    random_state: Any
    workers: Workers


def read_settings(
    data: ModelData, targets: Any, keep: Any, select: Any, link_df: Any, monotone: Any, workers: Workers
) -> Settings:
    """The options that say which columns and what link to fit."""
    columns = data.regressors.reported if targets is None else data.regressors.pick(targets, "targets")
    if not len(columns):
        raise ValueError("targets is empty. Name the columns to report, or pass None for all.")
    for name, value in (("select", select), ("monotone", monotone)):
        if not isinstance(value, bool | np.bool_ | None):
            raise ValueError(f"{name} must be True, False or None; got {value!r}.")
    if link_df is not None and not (isinstance(link_df, numbers.Real) and 2 <= float(link_df) <= MOST_KNOTS):
        raise ValueError(
            f"link_df must be None or a number from 2, a line, to {MOST_KNOTS}; got {link_df!r}."
        )
    link_df = None if link_df is None else float(link_df)
    kept = data.regressors.pick(() if keep is None else keep, "keep")
    is_all = select is not None and not select
    free = data.estimable if is_all else np.intersect1d(data.estimable, [*kept, *data.regressors.linear])
    if len(free) + (link_df or 2) > (rows := data.observed.baseline.free_rows(data.nobs)):
        raise ValueError(
            f"{'select=False asks' if is_all else 'keep and linear ask'} to fit {len(free):,} columns and a "
            f"link to {rows:,} rows, which is too many. Use fewer, or let selection choose among them."
        )
    select, monotone = (None if value is None else bool(value) for value in (select, monotone))
    smooths, chooses = data.regressors.smooths, data.regressors.chooses_smooths
    return Settings(columns, kept, select, link_df, monotone, workers, smooths, chooses)


def read_resampling(covariance: Covariance, cov_kwds: Any, seed: int) -> Resampling | None:
    """The bootstrap's options, if it gives the errors."""
    if covariance.kind != "bootstrap":
        return None
    reps = (cov_kwds or {}).get("reps", _REPS)
    if not isinstance(reps, numbers.Integral) or int(reps) < 2:
        raise ValueError(f"reps must be an integer of at least 2; got {reps!r}.")
    return Resampling(int(reps), seed)


def family_for(method: str, data: ModelData, settings: Settings, resampling: Resampling | None) -> Family:
    """The family that `method` fits. Options that it would ignore are refused."""
    if resampling and data.outcome.levels:
        raise ValueError(
            "An ordered outcome takes no bootstrap, as a resample can lack a level. Use the default errors."
        )
    if method == "refined":
        return data.outcome.family
    given = {
        "family": data.outcome.is_family_given and data.outcome.family != Family(),
        "ordered outcome": data.outcome.levels,
        "linear": len(data.regressors.linear),
        "offset or exposure": data.offsets.names,
        "fixed effects": data.fixed_effects,
        "instruments or observed": data.stages,
        "keep": len(settings.keep),
        "smooth terms": settings.smooths or settings.chooses_smooths,
        **{name: getattr(settings, name) is not None for name in ("select", "link_df", "monotone")},
        "bootstrap": resampling,
    }
    if ignored := [option for option, is_given in given.items() if is_given]:
        raise ValueError(
            f"method={method!r} takes no {' or '.join(ignored)}. Leave it out, or use method='refined'."
        )
    return Family()


def require_room(inputs: Inputs, settings: Settings) -> None:
    """Refuse a fit whose working arrays would not fit in memory."""
    (n, p), count = inputs.exog.shape, len(settings.targets)
    if (
        inputs.covariance.kind == "bootstrap"
        and not settings.assumes_sparsity(inputs)
        and 3 * inputs.usable.sum() > n
    ):
        raise ValueError(
            f"The bootstrap needs 3 rows a column, as a resample lacks a third of them; there are {n:,} "
            f"rows and {inputs.usable.sum():,} columns. Use the default errors, or select=True."
        )
    if settings.assumes_sparsity(inputs):  # a gradient and three vectors for each target
        cells, advice = (
            count * (p + 3 * n),
            "Name only the coefficients that you need, as in fit(targets=['x1', 'x2']).",
        )
    else:  # a few Jacobians and Hessians
        cells, advice = (
            3 * n * p + 8 * p * p,
            "Use fewer rows or columns, or fit(select=True, targets=[...]).",
        )
    require_memory(
        8.0 * (cells + n * (p + _VECTORS)), f"Fitting {count:,} of {p:,} columns on {n:,} rows", advice
    )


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
