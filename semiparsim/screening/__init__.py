"""Rank many columns by their dependence with an outcome."""

from semiparsim.screening.api import screen
from semiparsim.screening.results import ScreeningResults

__all__ = ["ScreeningResults", "screen"]
