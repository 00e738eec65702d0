"""What a fit returns: labelled estimates, tests and predictions."""

from typing import Any

from semiparsim.results.contrasts import GroupTest
from semiparsim.results.margins import MarginalEffects
from semiparsim.results.pilot import PilotResults
from semiparsim.results.prediction import Prediction
from semiparsim.results.single_index import SingleIndexResults
from semiparsim.saving import unpack

__all__ = ["GroupTest", "MarginalEffects", "PilotResults", "Prediction", "SingleIndexResults"]


def restore(saved: dict[str, Any]) -> SingleIndexResults | MarginalEffects:
    """Rebuild pickled results. Saved files call this function by name, so it can never move."""
    from semiparsim.model import SingleIndexModel

    kind, state = unpack(saved)
    if kind == "marginal effects":
        return MarginalEffects(**state)
    return SingleIndexResults(SingleIndexModel.from_model_data(state["data"]), state["record"])
