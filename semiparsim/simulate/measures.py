"""Compare one answer with the truth."""

from collections.abc import Callable

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.simulate.design import Draw
from semiparsim.simulate.estimators import Answer, Intervals
from semiparsim.simulate.truth import Truth

_DISCOVERY_LEVEL = 0.1
_LARGEST = 5


def measure(answer: Answer, truth: Truth, fresh: Callable[[], Draw]) -> dict[str, float]:
    """The measures that `answer` allows. `fresh` gives new rows from the same design."""
    direction = np.asarray(answer.direction, dtype=float)
    if direction.shape != truth.unit.shape:
        raise ValueError(f"The direction must have shape {truth.unit.shape}, not {direction.shape}.")
    row = {"l2_error": _l2_error(direction, truth), "selected": int(np.count_nonzero(direction))}
    if answer.predict is not None:
        row |= _prediction_errors(answer.predict, fresh())
    if answer.coefficients is not None:
        target = _true_coefficients(truth, answer.scale, direction)
        row |= _coverage(answer.coefficients, target) | _discoveries(answer.coefficients, target)
    if answer.effects is not None:
        # Under an even link a column that matters can have an average effect of zero.
        of_effects = _coverage(answer.effects, truth.effects, truth.outcome)
        row |= {f"effect_{name}": value for name, value in of_effects.items()}
    return row


def _l2_error(direction: FloatArray, truth: Truth) -> float:
    """The distance between unit vectors, whose signs the model does not fix."""
    if not truth.outcome.any():
        return np.nan
    unit = direction / (np.linalg.norm(direction) or 1)
    return float(np.linalg.norm(unit - np.copysign(1, unit @ truth.unit) * truth.unit))


def _prediction_errors(predict: Callable[[FloatArray], FloatArray], data: Draw) -> dict[str, float]:
    predicted = np.asarray(predict(data.exog))
    return {
        "prediction_error": float(np.average((predicted - data.endog) ** 2, weights=data.weights)),
        "mean_error": float(np.average((predicted - data.mean) ** 2, weights=data.weights)),
    }


def _true_coefficients(truth: Truth, scale: str, direction: FloatArray) -> FloatArray:
    """The truth on `scale`. Where the sign is only a convention, it follows the estimate's."""
    if scale == "outcome" and truth.signed:
        return truth.outcome
    target = truth.outcome if scale == "outcome" else truth.unit * truth.outcome.any()
    return -target if direction @ target < 0 else target


def _coverage(intervals: Intervals, target: FloatArray, sizes: FloatArray | None = None) -> dict[str, float]:
    """Coverage and width by the size of the true coefficient. Intervals that are NaN are only counted."""
    size = np.abs(_reported(target if sizes is None else sizes, intervals))
    target = _reported(target, intervals)
    lower, upper = intervals.limits.T
    defined = ~np.isnan(upper - lower)
    covered = (lower <= target) & (target <= upper)
    leading = np.argsort(np.argsort(-size, kind="stable")) < _LARGEST
    groups = {"nonzero": size > 0, "largest": leading & (size > 0), "zero": size == 0}
    row = {f"coverage_{name}": _mean(covered[defined & group]) for name, group in groups.items()}
    row |= {f"width_{name}": _mean((upper - lower)[defined & group]) for name, group in groups.items()}
    return row | {"undefined": int(np.sum(~defined))}


def _discoveries(intervals: Intervals, target: FloatArray) -> dict[str, float]:
    """Benjamini and Hochberg's false discovery proportion and power."""
    from scipy.stats import false_discovery_control

    real, tested = _reported(target, intervals) != 0, ~np.isnan(intervals.pvalues)
    found = np.zeros(len(real), dtype=bool)
    found[tested] = false_discovery_control(intervals.pvalues[tested]) <= _DISCOVERY_LEVEL
    return {"fdp": np.sum(found & ~real) / max(found.sum(), 1), "power": _mean(found[real])}


def _reported(values: FloatArray, intervals: Intervals) -> FloatArray:
    return values if intervals.columns is None else values[list(intervals.columns)]


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
