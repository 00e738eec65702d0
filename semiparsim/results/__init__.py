"""What a fit returns: labelled estimates, tests, predictions and their saved form."""

from semiparsim.results.contrasts import GroupTest
from semiparsim.results.margins import MarginalEffects
from semiparsim.results.pilot import PilotResults
from semiparsim.results.prediction import Prediction
from semiparsim.results.single_index import SingleIndexResults

__all__ = ["GroupTest", "MarginalEffects", "PilotResults", "Prediction", "SingleIndexResults"]
