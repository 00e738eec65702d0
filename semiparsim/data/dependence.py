"""From ``cov_type`` and ``cov_kwds`` to a `Covariance` on the fitted rows."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.exceptions import check_choice, listing
from semiparsim.frames.containers import as_frame, is_table
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_exact, check_spelling, is_blank
from semiparsim.inference.covariance import COV_TYPES, Covariance

MIN_CLUSTERS = 3
_KEYS = {
    "cluster": ["groups"],
    "HAC": ["maxlags"],
    "bootstrap": ["groups", "reps"],
    "DK": ["time", "maxlags"],
}
# What statsmodels, linearmodels and pyfixest call Driscoll and Kraay's errors, and their options.
_OTHER_KINDS = dict.fromkeys(["hac-groupsum", "nw-groupsum", "driscoll-kraay"], "DK")
_OTHER_KEYS = {"time_id": "time", "lag": "maxlags"}


def read_covariance(cov_type: Any, cov_kwds: Mapping[str, Any] | None, table: Table) -> Covariance:
    """Check the two options against each other and the data."""
    kind = ({name.lower(): name for name in COV_TYPES} | _OTHER_KINDS).get(str(cov_type).lower(), cov_type)
    check_choice("cov_type", kind, COV_TYPES)
    if not isinstance(cov_kwds, Mapping | None):
        raise TypeError(
            f"cov_kwds must be a dict, such as {{'groups': 'firm'}}; got {type(cov_kwds).__name__}."
        )
    options, keys = dict(cov_kwds or {}), _KEYS.get(kind, [])
    if kind == "DK":  # it sums over the units, so it need not know them
        options = {
            _OTHER_KEYS.get(name, name): value for name, value in options.items() if name != "panel_id"
        }
    if unused := [name for name in options if name not in keys]:
        raise ValueError(
            f"cov_type={kind!r} does not use the cov_kwds {listing(unused)}. "
            "cov_type='cluster' takes 'groups', 'HAC' takes 'maxlags', 'DK' 'time' and 'maxlags', and "
            "'bootstrap' 'groups' and 'reps'."
        )
    if not keys or (kind == "bootstrap" and options.get("groups") is None):
        return Covariance(kind)
    if options.get(key := keys[0]) is None:
        raise ValueError(f"cov_type={kind!r} needs cov_kwds={{{key!r}: ...}}.")
    if kind == "HAC":
        return Covariance(kind, maxlags=_checked_lags(options[key], len(table)))
    if kind == "DK":
        periods = _period_codes(options[key], table)
        count, lags = int(periods.max()) + 1, options.get("maxlags")
        return Covariance(kind, (periods,), _checked_lags(int(count**0.25) if lags is None else lags, count))
    codes = [_cluster_codes(part, table) for part in _clusterings(options[key])]
    if kind == "bootstrap" and len(codes) > 1:
        raise ValueError("The bootstrap resamples one kind of cluster. For two, use cov_type='cluster'.")
    return Covariance(kind, groups=tuple(sorted(codes, key=np.max)))


def cluster_columns(cov_kwds: Mapping[str, Any] | None, table: Table) -> frozenset[str]:
    """The columns of the data that `cov_kwds` clusters by."""
    options = cov_kwds or {}
    groups = [] if options.get("groups") is None else _clusterings(options["groups"])
    return table.columns_behind([*groups, *map(options.get, ("time", "time_id", "panel_id"))])


def _clusterings(groups: Any) -> list[Any]:
    """`groups` as one or two clusterings, each a column's name, a Series or an array."""
    if isinstance(groups, pd.DataFrame):
        parts = [column for _, column in groups.items()]
    elif is_table(groups):
        parts = [column.array for _, column in as_frame(groups).items()]
    elif isinstance(groups, list | tuple) and len(groups) <= MIN_CLUSTERS:
        parts = list(groups)
    elif np.ndim(groups) == 2:
        parts = list(np.asarray(groups).T)
    else:
        parts = [groups]
    if len(parts) not in (1, 2):
        raise ValueError(f"groups must be one column, or two for two-way clustering; it has {len(parts):,}.")
    return parts


def _period_codes(spec: Any, table: Table) -> IntArray:
    values = table.lookup(spec, "time")
    is_ordered = getattr(values.dtype, "ordered", False)
    if not is_ordered and any(isinstance(label, str) for label in values.unique()):
        raise ValueError(
            f"The periods in {values.name or 'time'!r} are text, which has no order in time. Convert them to "
            "numbers, dates or an ordered category."
        )
    return _cluster_codes(spec, table, "time")


def _cluster_codes(spec: Any, table: Table, option: str = "groups") -> IntArray:
    values = table.lookup(spec, option)
    name = option if values.name is None else str(values.name)
    codes, clusters = pd.factorize(values, sort=True)
    labels = [] if clusters.dtype.kind in "biu" else clusters.tolist()  # integers need no checks
    blank = [code for code, label in enumerate(labels) if is_blank(label)]
    if gaps := int(np.isin(codes, [-1, *blank]).sum()):
        raise ValueError(
            f"The cluster groups in {name!r} are missing{' or blank' * bool(blank)} for {gaps:,} of the "
            "fitted rows. Drop or fill those rows."
        )
    check_spelling(name, labels)
    check_exact(name, labels, table.given_dtype(spec))
    if len(clusters) < MIN_CLUSTERS:
        raise ValueError(
            f"Too few clusters: clustered errors need at least {MIN_CLUSTERS} groups, "
            f"and {name!r} has {len(clusters)}."
        )
    return codes


def _checked_lags(maxlags: Any, n: int) -> int:
    if isinstance(maxlags, bool) or not isinstance(maxlags, numbers.Integral) or not 0 <= int(maxlags) < n:
        raise ValueError(f"maxlags must be an integer from 0 to {n - 1:,}; got {maxlags!r}.")
    return int(maxlags)
