"""What a fit returns: labelled estimates, tests and predictions."""

from typing import Any

import semiparsim
from semiparsim.results.contrasts import GroupTest
from semiparsim.results.margins import MarginalEffects
from semiparsim.results.ordered import OrderedResults
from semiparsim.results.pilot import PilotResults
from semiparsim.results.prediction import Prediction
from semiparsim.results.record import FitRecord
from semiparsim.results.saved import read_effects, read_results, unpack
from semiparsim.results.single_index import SingleIndexResults

__all__ = [
    "GroupTest",
    "MarginalEffects",
    "OrderedResults",
    "PilotResults",
    "Prediction",
    "SingleIndexResults",
]


def results_of(model: semiparsim.SingleIndexModel, record: FitRecord) -> SingleIndexResults:
    """Results of the class that suits the outcome."""
    return (OrderedResults if model.model_data.outcome.levels else SingleIndexResults)(model, record)


def restore(saved: dict[str, Any]) -> SingleIndexResults | MarginalEffects:
    """Rebuild pickled results. Saved files call this function by name, so it can never move."""
    if saved["kind"] == "marginal effects":
        return MarginalEffects(**read_effects(unpack(saved)))
    data, record = read_results(unpack(saved))
    return results_of(semiparsim.SingleIndexModel.from_model_data(data), record)
