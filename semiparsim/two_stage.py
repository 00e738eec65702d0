"""Fit a model with instruments or sample selection: its first stages, then the outcome's equation."""

import warnings
from dataclasses import replace
from typing import cast

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.data import ModelData
from semiparsim.data.stages import Stages, with_controls
from semiparsim.exceptions import IdentificationWarning, listing
from semiparsim.fitting.fit import Fit, fit_refined
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.long.fit import fit_long
from semiparsim.fitting.refined import refine
from semiparsim.fitting.state import Resampling, RowState
from semiparsim.identification.aliasing import find_span
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.family import Family
from semiparsim.notices import without_void_errors
from semiparsim.results.record import CovarianceSetting, FitRecord, StageRecord
from semiparsim.stages.first import FirstStage
from semiparsim.stages.fit import Layout, SecondStage
from semiparsim.stages.hypotheses import StageTests
from semiparsim.stages.moments import NoSolutionError
from semiparsim.stages.state import StagedState

_FEW_INSTRUMENTS = 10  # are never selected by default


def fit_in_stages(
    data: ModelData,
    inputs: Inputs,
    selection: Covariance | None,
    pilot: FloatArray,
    settings: Settings,
    resampling: Resampling | None,
) -> tuple[ModelData, Fit, StageRecord]:
    """Also gives `data` with its controls. `selection` is the covariance of a selection equation's rows."""
    try:
        return _fit(data, inputs, selection, pilot, settings, resampling)
    except NoSolutionError:
        stages = cast(Stages, data.stages)
        names = listing(data.names[j] for j in stages.endogenous[stages.by_moment])
        cause = (
            f"Under the {inputs.family.link} link no finite coefficient of {names} was found that meets the "
            f"instruments' condition: their effect may take {data.outcome.name!r} out of its range."
        )
    if data.outcome.is_family_given:
        raise ValueError(f"{cause} family=sm.families.Gaussian() estimates that effect, as 2SLS does.")
    warnings.warn(
        f"{cause} The Gaussian family is used instead, as in 2SLS.", IdentificationWarning, stacklevel=4
    )
    data = replace(data, outcome=replace(data.outcome, family=Family()))
    return _fit(data, replace(inputs, family=Family()), selection, pilot, settings, resampling)


def _fit(
    data: ModelData,
    inputs: Inputs,
    selection: Covariance | None,
    pilot: FloatArray,
    settings: Settings,
    resampling: Resampling | None,
) -> tuple[ModelData, Fit, StageRecord]:
    stages, rows = cast(Stages, data.stages), cast(IntArray, data.observed.first_rows)
    covariance = selection or inputs.covariance.take(np.argsort(rows)[np.count_nonzero(rows < 0) :])
    records, instruments = _first_stages(stages, covariance, settings)
    firsts = [FirstStage(cast(RowState, each.fit.state), rows) for each in records]
    settings = _second_settings(data, inputs, firsts, settings)
    controls = np.column_stack([each.control() for each in firsts])
    discrete = {int(k): int(stages.endogenous[k]) for k in np.flatnonzero(stages.by_moment)}

    def second(
        layout: Layout, start: FloatArray, near: SecondStage | None = None
    ) -> tuple[ModelData, SecondStage]:
        wider = with_controls(data, controls[:, layout.sources], *layout) if len(layout.sources) else data
        keep = np.union1d(settings.keep, wider.regressors.controls)
        own = replace(settings, keep=keep, smooths=wider.regressors.smooths)
        given = wider.inputs(inputs.family, inputs.covariance)
        return wider, SecondStage.of(given, start, own, firsts, layout.sources, instruments, discrete, near)

    layout = _first_layout(data, controls, is_straight=settings.link_df == 2)
    wider, found = second(layout, pilot)
    if settings.link_df != 2 and (richer := found.richer(layout)) is not None:
        mean = found.refined.local.mean
        wider, found = second(richer, (mean.coefficients * ~mean.linear)[: len(wider.names)], found)
    fit = found.finished(resampling)
    if stages.is_selection:
        return wider, fit, StageRecord(records, instruments, None)
    strength = StageTests(cast(StagedState, fit.state), stages.endogenous).strength()
    return (
        wider,
        fit,
        StageRecord(records, instruments, strength.chosen(len(instruments), len(stages.instruments))),
    )


def _first_stages(
    stages: Stages, covariance: Covariance, settings: Settings
) -> tuple[list[FitRecord], IntArray]:
    """Their fits, and the instruments in use.

    The bias of two-stage least squares is negligible only with fewer instruments than the root of the number
    of rows. Of more, those that any first stage selects are used (Belloni et al. 2012).
    """
    if covariance.kind == "bootstrap":
        covariance = replace(covariance, kind="cluster" if covariance.groups else "HC3")
    data, instruments = stages.first[0], stages.instruments
    all_inputs = [each.inputs(each.outcome.family, covariance) for each in stages.first]
    own = Settings(
        data.regressors.reported,
        instruments,
        settings.select,
        None if stages.is_selection else 2.0,
        workers=settings.workers,
        smooths=data.regressors.smooths,
    )
    is_sparse = own.assumes_sparsity(all_inputs[0])
    may_select = is_sparse or (settings.select is None and settings.link_df != 2)
    most = _FEW_INSTRUMENTS if is_sparse else max(_FEW_INSTRUMENTS, np.sqrt(data.nobs))
    if may_select and len(instruments) > most:
        kept = instruments[:0] if is_sparse else np.setdiff1d(data.estimable, instruments)
        own = replace(own, keep=kept, select=True)
        instruments = _selected(all_inputs, own, instruments)
        own = replace(own, keep=np.union1d(kept, instruments))
    if own.assumes_sparsity(all_inputs[0]):
        own = replace(own, targets=instruments)
    records = []
    for each, inputs in zip(stages.first, all_inputs, strict=True):
        start = np.zeros(len(each.names))
        fit = fit_long(inputs, start, own) or fit_refined(inputs, start, own, None)
        fit = without_void_errors(fit, each, covariance)
        setting = CovarianceSetting.of(covariance)
        records.append(FitRecord(fit, "refined", "outcome", setting, own.targets, "none", start, None, 0))
    return records, instruments


def _selected(all_inputs: list[Inputs], settings: Settings, instruments: IntArray) -> IntArray:
    """Those that any stage selects. A stage that brings no new one adds its strongest other one."""
    chosen = instruments[:0]
    for place, inputs in enumerate(all_inputs):
        fit = refine(inputs, np.zeros(len(inputs.usable)), settings).local.base
        chosen = np.union1d(chosen, np.intersect1d(fit.columns, instruments))
        if len(chosen) <= place:
            others = np.setdiff1d(instruments, chosen)
            chosen = np.union1d(
                chosen, others[[np.abs(fit.additions_of(fit.problem.x[:, others]).scores).argmax()]]
            )
    return chosen


def _second_settings(
    data: ModelData, inputs: Inputs, firsts: list[FirstStage], settings: Settings
) -> Settings:
    """Selection keeps the endogenous regressors, and the columns that a sparse first stage needs."""
    stages = cast(Stages, data.stages)
    keep = np.union1d(settings.keep, stages.endogenous)
    if settings.assumes_sparsity(inputs):
        names = stages.first[0].names
        needed = {names[j] for each in firsts for j in each.state.local.base.columns if j < len(names)}
        keep = np.union1d(keep, [j for j in data.estimable if data.names[j] in needed]).astype(np.intp)
    if inputs.linear[stages.endogenous[stages.by_moment]].all():
        return replace(settings, keep=keep)
    if settings.link_df not in (None, 2):
        raise ValueError(
            "A discrete endogenous regressor is outside the link, so no column is left to curve."
        )
    return replace(settings, keep=keep, link_df=2.0)


def _first_layout(data: ModelData, controls: FloatArray, *, is_straight: bool) -> Layout:
    """A regressor's control is on its side of the link. That of selection is a curve outside it.

    Fixed effects do not absorb a regressor's means times the link's slope. So that those cannot take the
    place of the instruments, each control inside the link then has a curve outside it too.
    """
    stages = cast(Stages, data.stages)
    if stages.is_selection:
        if np.ptp(controls) < 1e-9:
            raise ValueError("The selection equation gives all observed rows one chance of being seen.")
        return Layout(np.zeros(1, np.intp), np.ones(1, bool), np.ones(1, bool))
    # Instruments may fix a regressor, or a sum of several such as schooling and experience, exactly.
    is_left = np.ptp(controls, axis=0) > 1e-7 * np.ptp(data.observed.exog[:, stages.endogenous], axis=0)
    sources = find_span(controls, np.flatnonzero(is_left & ~stages.by_moment)).columns
    outside = np.isin(stages.endogenous[sources], data.regressors.linear)
    twice = sources[~outside & (bool(data.absorbed) and not is_straight)]
    is_second = np.repeat([False, True], [len(sources), len(twice)])
    return Layout(np.append(sources, twice), np.append(outside, np.ones(len(twice), bool)), is_second)
