"""Results as a saved file has them, under a format number; see docs/format.md."""

from typing import Any

import semiparsim
from semiparsim.data import ModelData
from semiparsim.reporting.estimates import Description
from semiparsim.results.record import CovarianceSetting, FitRecord
from semiparsim.results.table import EstimateTable
from semiparsim.saving import format1, schema
from semiparsim.saving.plain import from_plain, to_plain
from semiparsim.saving.schema import Saved
from semiparsim.saving.sections import Section

# Raise this in each release that changes the schema, so that earlier ones refuse what they would misread.
FORMAT = 2

REPORT = Section(
    FitRecord,
    "method scale targets pilot_name pilot_direction screened_to seed cluster_columns",
    covariance=Section(CovarianceSetting, "kind clusters maxlags df"),
    unsaved="fit",
)
TABLE = Section(EstimateTable, "names labels terms untestable df seed on_sphere", estimate=schema.ESTIMATE)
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
    return model | schema.write_fit(record.fit) | {"report": REPORT.write(record)}


def read_results(state: Saved) -> tuple[ModelData, FitRecord]:
    """The inverse of `write_results`."""
    data = schema.read_model(state)
    return data, REPORT.read(state["report"], fit=schema.read_fit(state, data))


def write_effects(table: EstimateTable, description: Description, **others: Any) -> Saved:
    """The state of marginal effects, from the arguments of their constructor."""
    return {"table": TABLE.write(table), "description": DESCRIPTION.write(description), **others}


def read_effects(state: Saved) -> dict[str, Any]:
    """The inverse of `write_effects`."""
    return state | {
        "table": TABLE.read(state["table"]),
        "description": DESCRIPTION.read(state["description"]),
    }
