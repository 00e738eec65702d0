"""What patsy's stateful transforms have learnt, in the terms of their public arguments."""

from typing import Any

import numpy as np
import patsy

_MOMENTS = {"current_n", "current_mean", "current_M2"}


def write_transform(state: dict[str, Any]) -> dict[str, Any]:
    """From a transform's attributes. Moments become doubles, since long doubles differ between machines."""
    if state.keys() == {"_sum", "_count"}:
        count = state["_count"]
        return {"kind": "center", "count": count, "mean": np.asarray(state["_sum"] / count, float)}
    if state.keys() == _MOMENTS:
        count = state["current_n"]
        mean, variance = (
            np.asarray(each, float) for each in (state["current_mean"], state["current_M2"] / count)
        )
        return {"kind": "standardize", "count": count, "mean": mean, "variance": variance}
    if state.keys() == {"_degree", "_all_knots"}:
        degree = int(state["_degree"])  # each bound is repeated that often
        return {"kind": "bs", "degree": degree, **_knots(state["_all_knots"], degree + 1)}
    if state.keys() == {"_name", "_cyclic", "_all_knots", "_constraints"}:
        kind = "cc" if state["_cyclic"] else "cr"
        return {"kind": kind, "constraints": state["_constraints"], **_knots(state["_all_knots"], 1)}
    if state.keys() == {"_constraints"}:
        return {"kind": "te", "constraints": state["_constraints"]}
    return {"kind": "own", "attributes": state}


def read_transform(saved: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `write_transform`. A spline that is given all its arguments needs no data."""
    arguments = dict(saved)
    kind = arguments.pop("kind")
    if kind == "own":
        return saved["attributes"]
    if kind == "center":
        return {"_sum": saved["mean"].astype(np.longdouble) * saved["count"], "_count": saved["count"]}
    if kind == "standardize":
        count = saved["count"]
        return {"current_n": count, "current_mean": saved["mean"], "current_M2": saved["variance"] * count}
    transform = getattr(patsy, kind).__patsy_stateful_transform__()
    transform.memorize_chunk(np.empty(0), **arguments)
    transform.memorize_finish()
    return vars(transform)


def _knots(knots: np.ndarray, repeats: int) -> dict[str, Any]:
    return {"knots": knots[repeats:-repeats], "lower_bound": float(knots[0]), "upper_bound": float(knots[-1])}
