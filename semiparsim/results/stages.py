"""What results say of instruments and of sample selection."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData
from semiparsim.data.counts import MISSING, ZERO_WEIGHT
from semiparsim.data.stages import Stages
from semiparsim.exceptions import listing
from semiparsim.fitting.state import RowState
from semiparsim.inference.distribution import check_level
from semiparsim.inference.influence import Estimate
from semiparsim.inference.specification import TestResult
from semiparsim.inference.wald import UntestableError, wald_statistic
from semiparsim.results.record import FitRecord, StageRecord
from semiparsim.stages.hypotheses import StageTests
from semiparsim.stages.state import StagedState

_MOMENTS = {
    "identity": "to an error that is added to the mean",
    "log": "to an error that multiplies the mean",
}


@dataclass(frozen=True)
class AndersonRubin(TestResult):
    """A test that holds however weak the instruments are.

    Attributes
    ----------
    confidence_set : list of (float, float), or None
        For one endogenous regressor, the intervals of coefficients that the test does not reject. They may be
        unbounded. There are none if the instruments contradict each other.
    """

    confidence_set: list[tuple[float, float]] | None = None
    alpha: float = 0.05

    def __str__(self) -> str:
        if self.confidence_set is None or np.isnan(self.pvalue):
            return super().__str__()
        pieces = " and ".join(f"[{low:.4g}, {high:.4g}]" for low, high in self.confidence_set) or "empty"
        return f"{super().__str__()}\n{100 * (1 - self.alpha):g}% confidence set: {pieces}"


def stages_of(data: ModelData, what: str, *, instruments: bool = False) -> Stages:
    """Those of `data`, or an error that says what `what` needs."""
    if data.stages is None or (instruments and data.stages.is_selection):
        raise NoStageError(
            f"{what} needs instruments, as in 'y ~ x + [d ~ z]'{'' if instruments else ', or observed='}."
        )
    return data.stages


class NoStageError(ValueError, AttributeError):
    """The model has no first stage. As an AttributeError, it lets ``hasattr`` answer False."""


def stage_tests(state: RowState, data: ModelData, what: str, *, instruments: bool = True) -> StageTests:
    """The tests of a fit that has first stages."""
    return StageTests(cast(StagedState, state), stages_of(data, what, instruments=instruments).endogenous)


def anderson_rubin(state: RowState, data: ModelData, value: Any, alpha: float) -> AndersonRubin:
    """The test that the endogenous coefficients are `value`, and for one of them the confidence set."""
    check_level(alpha)
    tests = stage_tests(state, data, "anderson_rubin")
    names = [data.names[j] for j in tests.endogenous]
    if isinstance(value, Mapping | pd.Series):
        value = [value[name] for name in names] if set(value.keys()) == set(names) else None
    values = np.ravel(value)
    if values.dtype.kind not in "iuf" or len(values) not in (1, len(names)) or not np.isfinite(values).all():
        raise ValueError(
            f"value must be a finite number, or a list or dict with one for each of {listing(names)}."
        )
    values = np.broadcast_to(values, len(names)).astype(float)
    test = tests.anderson_rubin(values)
    null = ", ".join(f"{name} = {each:g}" for name, each in zip(names, values, strict=True))
    found = tests.confidence_set(alpha) if len(names) == 1 and not np.isnan(test.pvalue) else None
    return AndersonRubin(test.statistic, test.pvalue, test.df, null, test.distribution, (), found, alpha)


def bends(record: FitRecord, data: ModelData, estimate: Estimate) -> FloatArray | None:
    """How weak instruments bend the tests of `estimate`, a function of the fit's; None if they do not."""
    if (strength := record.weakness) is None:
        return None
    places = np.searchsorted(record.fit.columns, cast(Stages, data.stages).endogenous)
    return strength.bends(estimate, record.fit.estimate.take(places))


def stage_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """The summary's entries for the first stages."""
    if (stages := data.stages) is None or (found := record.stages) is None:
        return []
    if found.strength is None:
        rows = ("Observed", f"{data.nobs} of {stages.first[0].nobs + _set_aside(stages.first[0])}")
        return [rows, ("First-stage F", _number(_selection_statistic(found)))]
    names = [f" ({each.outcome.name})" * (len(stages.first) > 1) for each in stages.first]
    used, given = len(found.instruments), len(stages.instruments)
    return [
        ("Instruments", f"{used:,}" + f" of {given:,}" * (used < given)),
        *(
            (f"First-stage F{name}", _number(f))
            for name, f in zip(names, found.strength.statistics, strict=True)
        ),
    ]


def stage_notes(record: FitRecord, data: ModelData) -> Iterator[str]:
    """Which method each endogenous regressor got, and what that assumes."""
    if (stages := data.stages) is None or (found := record.stages) is None:
        return
    first = stages.first[0]
    instruments = listing(first.names[j] for j in found.instruments)
    if not all(each.fit.diagnostics.converged for each in found.first):
        yield "The first stage did not converge."
    if found.strength is None:
        yield (
            f"Corrected for selection on {first.outcome.name} by a curve in the chance of being seen. This "
            f"assumes that {instruments} can move selection but not the outcome, and that the errors are "
            "independent of the regressors; not that they are normal. Predictions have the level of the "
            "observed rows' errors."
        )
        if _selection_statistic(found) < 10:
            yield "The excluded variables barely move selection, so the correction is unreliable."
        return
    names = np.array([data.names[j] for j in stages.endogenous])
    yield f"Instruments: {instruments}. All errors include the first stage's."
    if len(continuous := names[~stages.by_moment].tolist()):
        yield (
            f"Control function for {listing(continuous)}. With a curved link or family this assumes a linear "
            "first stage whose error, like the outcome's, is independent of the instruments. Effects and "
            "predictions average over that error."
        )
    if len(discrete := names[stages.by_moment].tolist()):
        error = _MOMENTS.get(record.fit.mean.family.link, "to the outcome less its fitted chance")
        yield (
            f"Moment condition for {listing(discrete)}, which as discrete stays outside the link. This "
            f"assumes that the instruments and other regressors are unrelated {error}."
        )
    if found.strength.is_weak:
        yield (
            "The first stage is not strong enough for the usual test, so p-values and intervals allow for "
            "weak instruments, as Anderson and Rubin's do. Standard errors, z and t_test do not; see "
            "anderson_rubin()."
        )


def _set_aside(first: ModelData) -> int:
    """The rows that the selection equation predicts perfectly."""
    return sum(rows for cause, rows in first.counts.dropped.items() if cause not in (MISSING, ZERO_WEIGHT))


def _selection_statistic(found: StageRecord) -> float:
    fit = found.first[0].fit
    estimate = fit.estimate.take(np.flatnonzero(np.isin(fit.columns, found.instruments)))
    estimate = estimate.take(np.flatnonzero(estimate.standard_errors > 0))
    try:
        return wald_statistic(estimate, np.inf) / len(estimate.values) if len(estimate.values) else np.nan
    except UntestableError:
        return np.nan


def _number(statistic: float) -> str:
    return f"{statistic:.1f}" if statistic < 1e6 else f"{statistic:.1e}"
