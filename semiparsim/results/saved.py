"""Results as a saved file has them, under a format number; see docs/format.md."""

from dataclasses import replace
from typing import Any

import semiparsim
from semiparsim.data import ModelData
from semiparsim.data.stages import Stages
from semiparsim.reporting.estimates import Description
from semiparsim.results.record import CovarianceSetting, FitRecord, StageRecord
from semiparsim.results.table import EstimateTable
from semiparsim.saving import format1, schema
from semiparsim.saving.plain import from_plain, to_plain
from semiparsim.saving.schema import Saved
from semiparsim.saving.sections import Section
from semiparsim.stages.first import FirstStage
from semiparsim.stages.moments import Moments
from semiparsim.stages.state import StagedState
from semiparsim.stages.weak import Strength

# Raise this in each release that changes the schema, so that earlier ones refuse what they would misread.
FORMAT = 2

REPORT = Section(
    FitRecord,
    "method scale targets pilot_name pilot_direction screened_to seed cluster_columns",
    covariance=Section(CovarianceSetting, "kind clusters maxlags df"),
    unsaved="fit stages",
)
STAGES = Section(Stages, "instruments endogenous by_moment sources", unsaved="first")
STAGE_RECORD = Section(
    StageRecord,
    "used",
    strength=Section(Strength, "statistics effective correlations"),
    fields={"used": "instruments"},
    unsaved="first",
)
MOMENTS = Section(Moments, "columns coefficients stand_ins")
TABLE = Section(
    EstimateTable, "names labels terms untestable df seed on_sphere bends", estimate=schema.ESTIMATE
)
DESCRIPTION = Section(Description, "title quantity heading facts notes selected")


def pack(kind: str, state: Saved) -> Saved:
    """What `restore` is called with, for the `state` of one `kind` of results."""
    return {"format": FORMAT, "release": semiparsim.__version__, "kind": kind, "state": to_plain(state)}


def unpack(saved: Saved) -> Saved:
    """The state that `pack` was given, in today's format."""
    if saved["format"] > FORMAT:
        raise ValueError(
            f"These results were saved in format {saved['format']} by semiparsim {saved['release']}. "
            f"This is {semiparsim.__version__}, which reads up to format {FORMAT}; upgrade it to open them."
        )
    if saved["format"] == 1:
        return format1.upgrade(saved["kind"], saved["state"])
    return from_plain(saved["state"])


def write_results(data: ModelData, record: FitRecord) -> Saved:
    """The state of a fit, with only the variables that it uses."""
    model = schema.write_model(data.for_saving(record.cluster_columns))
    state = model | schema.write_fit(record.fit) | {"report": REPORT.write(record)}
    if data.stages is None or record.stages is None:
        return state
    first = [write_results(*pair) for pair in zip(data.stages.first, record.stages.first, strict=True)]
    stages = STAGES.write(data.stages) | STAGE_RECORD.write(record.stages) | {"first": first}
    if isinstance(record.fit.state, StagedState) and record.fit.state.moments is not None:
        stages["moments"] = MOMENTS.write(record.fit.state.moments)
    return state | {"stages": stages}


def read_results(state: Saved) -> tuple[ModelData, FitRecord]:
    """The inverse of `write_results`."""
    data = schema.read_model(state)
    record = REPORT.read(state["report"], fit=schema.read_fit(state, data))
    return (data, record) if "stages" not in state else _with_stages(data, record, state["stages"])


def _with_stages(data: ModelData, record: FitRecord, saved: Saved) -> tuple[ModelData, FitRecord]:
    models, records = zip(*map(read_results, saved["first"]), strict=True)
    stages, found, fit = STAGES.read(saved, first=models), STAGE_RECORD.read(saved, first=records), record.fit
    if (own := fit.state) is not None:
        state = StagedState(
            own.inputs,
            own.settings,
            own.optimum,
            own.resampling,
            stages=[FirstStage(each.fit.state, data.observed.first_rows) for each in records],  # type: ignore[arg-type]
            sources=stages.sources,
            instruments=found.instruments,
            moments=MOMENTS.read(saved["moments"]) if "moments" in saved else None,
        )
        fit = replace(fit, state=state)
    return replace(data, stages=stages), replace(record, fit=fit, stages=found)


def write_effects(table: EstimateTable, description: Description, **others: Any) -> Saved:
    """The state of marginal effects, from the arguments of their constructor."""
    return {"table": TABLE.write(table), "description": DESCRIPTION.write(description), **others}


def read_effects(state: Saved) -> dict[str, Any]:
    """The inverse of `write_effects`."""
    return state | {
        "table": TABLE.read(state["table"]),
        "description": DESCRIPTION.read(state["description"]),
    }
