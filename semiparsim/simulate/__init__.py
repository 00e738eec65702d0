"""Simulation designs whose truth is known, and a Monte Carlo runner."""

from semiparsim.simulate.covariates import Covariates
from semiparsim.simulate.design import PAPER_DESIGNS, Design, Draw
from semiparsim.simulate.estimators import Answer, Intervals, SingleIndex, cross_validated_lasso
from semiparsim.simulate.runner import monte_carlo
from semiparsim.simulate.screening import (
    ScreeningDesign,
    inclusion_rates,
    minimum_model_size,
    screening_study,
)
from semiparsim.simulate.truth import Truth

__all__ = [
    "PAPER_DESIGNS",
    "Answer",
    "Covariates",
    "Design",
    "Draw",
    "Intervals",
    "ScreeningDesign",
    "SingleIndex",
    "Truth",
    "cross_validated_lasso",
    "inclusion_rates",
    "minimum_model_size",
    "monte_carlo",
    "screening_study",
]
