"""The words of a fit's summary."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from semiparsim.data import ModelData
from semiparsim.exceptions import listing
from semiparsim.reporting.estimates import Description
from semiparsim.results.coefficients import Coefficients
from semiparsim.results.record import CovarianceSetting, FitRecord

WEAK_ANCHOR = 2.0  # below this |z|, the exact interval for a ratio is unbounded
_ONE_STEP_NOTE = (
    "Method liu-tao takes one Newton step from the pilot. In simulations its intervals cover non-zero "
    "coefficients less often than they claim; see the documentation. The default method corrects this."
)


def describe_fit(record: FitRecord, data: ModelData, coefficients: Coefficients) -> Description:
    """The facts and notes around the coefficient table."""
    fit, diagnostics = record.fit, record.fit.diagnostics
    support = data.estimable[fit.mean.coefficients != 0]
    scale = f"{record.scale} scale" if isinstance(record.scale, str) else f"{data.names[record.scale]} = 1"
    selected = f"{len(support):,} of {len(data.names):,}"
    facts = [
        *model_facts(record, data),
        ("Scale", record.scale if isinstance(record.scale, str) else scale),
        ("Pilot", record.pilot_name),
        ("Winning start", diagnostics.start),
        *sample_facts(record, data),
        ("Selected columns", selected if diagnostics.used_selection else f"all {len(support):,}"),
        ("Link df", f"{diagnostics.link_df:.1f}"),
        ("Converged", "yes" if diagnostics.converged else "NO"),
    ]
    notes = [
        *trouble_notes(record, data),
        *_scale_notes(record, data, coefficients),
        *_column_notes(record, data),
    ]
    first = np.flatnonzero(np.isin(record.targets, support)).tolist() if diagnostics.used_selection else []
    return Description("Single-Index Model Results", f"Coefficient ({scale})", "coef", facts, notes, first)


def model_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """What was fitted."""
    family = record.fit.mean.family
    return [
        ("Dep. Variable", data.outcome_name if data.event is None else f"{data.outcome_name} = {data.event}"),
        ("Family", family.name if family.is_linear else f"{family.name} ({family.link})"),
        ("Method", record.method),
    ]


def sample_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """What it was fitted to."""
    return [
        ("No. Observations", f"{data.nobs}" + (" (weighted)" if data.weighted else "")),
        ("Rows dropped", f"{sum(data.dropped.values())}"),
        ("Covariance Type", _covariance_name(record.covariance)),
    ]


def trouble_notes(record: FitRecord, data: ModelData) -> Iterator[str]:
    """What a reader must know before trusting any number from this fit."""
    if not record.fit.diagnostics.converged:
        yield "The fit did not converge, so its estimates and errors may be unreliable."
    if not record.fit.diagnostics.found_signal:
        others = " beyond the partially linear terms" if record.fit.mean.linear.any() else ""
        yield (
            f"Nothing predicts {data.outcome_name}{others}: the index is empty and the link is flat. "
            "The p-values remain valid."
        )
    if record.method == "liu-tao":
        yield _ONE_STEP_NOTE
    if data.event is not None:
        yield f"The event modelled is {data.outcome_name} = {data.event}."
    if data.dropped:
        yield f"Rows dropped: {', '.join(f'{count} for {cause}' for cause, count in data.dropped.items())}."
    if record.covariance.clusters:
        yield f"Tests use t and F with {record.covariance.df:.0f} degrees of freedom, from the clusters."


def weak_anchor_note(name: str, statistic: float) -> str:
    """Why a scale that rests on column `name` is unsafe."""
    return (
        f"The scale divides by the coefficient of {name!r}, which may be zero (z = {statistic:.2f}), "
        "so the errors are unreliable. Normalize by another column, or use 'outcome'."
    )


def cause_notes(lead: str, causes: Mapping[str, str]) -> Iterator[str]:
    """A note for each of the first few causes, with the names that it applies to."""
    names = defaultdict(list)
    for name, cause in causes.items():
        names[cause].append(name)
    groups = list(names.items())
    for cause, members in groups[:5]:
        yield f"{lead}: {'each of ' * (len(members) > 1)}{listing(members)} {cause}."
    if rest := [name for _, members in groups[5:] for name in members]:
        yield f"{lead} too: {listing(rest)}."


def _covariance_name(covariance: CovarianceSetting) -> str:
    if covariance.clusters:
        return f"cluster ({' by '.join(map(str, covariance.clusters))})"
    return f"HAC (maxlags {covariance.maxlags})" if covariance.kind == "HAC" else covariance.kind


def _scale_notes(record: FitRecord, data: ModelData, coefficients: Coefficients) -> Iterator[str]:
    family = record.fit.mean.family
    if record.scale == "outcome":
        peer = "OLS" if family.is_linear else f"a GLM with a {family.link} link"
        yield f"Coefficients read like those of {peer}, and match them if the fitted link is straight."
    elif not isinstance(record.scale, str):
        yield f"Coefficients are ratios to that of {data.names[record.scale]!r}, which is 1 with no test."
    elif coefficients.table.on_sphere is None:
        yield "An empty index has no direction, so unit length is arbitrary: use only the tests of zero."
    else:
        yield "The selected coefficients have length 1, so all depend on each column's units."
    if coefficients.anchor_statistic is not None and abs(coefficients.anchor_statistic) < WEAK_ANCHOR:
        yield weak_anchor_note(data.names[int(record.scale)], coefficients.anchor_statistic)


def _column_notes(record: FitRecord, data: ModelData) -> Iterator[str]:
    fit, names = record.fit, data.names
    if fit.mean.linear.any():
        linear = listing(names[j] for j in data.estimable[fit.mean.linear])
        yield f"Partially linear terms, outside the link and never rescaled: {linear}."
    if fit.diagnostics.used_selection:
        yield "The estimates are debiased, and allow for selection. The selected fit is in sparse_params."
    if record.screened_to is not None:
        yield f"The pilot saw {record.screened_to:,} columns, chosen by screening; later steps saw all."
    if len(record.targets) < len(names):
        yield f"Only the targets are reported: {len(record.targets):,} of {len(names):,} columns."
    yield from cause_notes("Not estimated", {names[j]: cause for j, cause in data.omitted.items()})
    unidentified = {names[data.estimable[k]]: cause for k, cause in fit.diagnostics.unidentified.items()}
    yield from cause_notes("Not identified", unidentified)
