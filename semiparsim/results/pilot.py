"""The results of a pilot alone."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData
from semiparsim.inference.scales import length
from semiparsim.reporting.summary import TextSummary, format_number
from semiparsim.results.table import labelled

if TYPE_CHECKING:
    from semiparsim.model import SingleIndexModel
    from semiparsim.pilots import PilotRun

_ADVICE = "A pilot has no standard errors. model.fit(pilot=...) starts from it, and gives errors and tests."
_SHOWN_ROWS = 100
_NEED_A_FIT = {
    *("bse", "tvalues", "pvalues", "conf_int", "cov_params", "summary_frame", "multipletests"),
    *("t_test", "wald_test", "f_test", "wald_test_terms", "max_test"),
    *("predict", "get_prediction", "get_margeff"),
}


class PilotResults:
    """A pilot's direction, as returned by `SingleIndexModel.fit_pilot`. It has no standard errors.

    Attributes
    ----------
    model : SingleIndexModel
    name : str
        The pilot's name.
    details : object or None
        The pilot's intermediate results, if it exposes any.
    """

    def __init__(self, model: "SingleIndexModel", pilot_run: "PilotRun") -> None:
        self.model, self.name, self.details = model, pilot_run.name, pilot_run.details
        self._direction = pilot_run.direction.copy()

    @property
    def params(self) -> Any:
        """The direction, with length 1. A column that the pilot did not see is zero."""
        return unit_direction(self._direction, self.model.model_data)

    def summary(self) -> TextSummary:
        """The direction's non-zero entries."""
        data, values = self.model.model_data, np.asarray(self.params)
        used = np.flatnonzero(values)
        facts = [("Dep. Variable", data.outcome.name), ("Pilot", self.name)]
        facts += [("No. Observations", str(data.nobs)), ("Non-zero", f"{len(used):,} of {len(values):,}")]
        rows = [[data.names[j], format_number(values[j])] for j in used[:_SHOWN_ROWS]]
        notes = [f"Showing the first {_SHOWN_ROWS}; params has all."] * (len(used) > _SHOWN_ROWS)
        return TextSummary("Single-Index Pilot", facts, ["", "coef"], rows, [*notes, _ADVICE])

    def __getattr__(self, name: str) -> NoReturn:
        advice = f" {_ADVICE}" if name in _NEED_A_FIT else ""
        raise AttributeError(f"PilotResults has no attribute {name!r}.{advice}")


def unit_direction(direction: FloatArray, data: ModelData) -> Any:
    """`direction` with length 1, and with labels."""
    values = direction / (length(direction) or 1.0)
    return labelled(values, data.regressors.labels if data.labelled else None)
