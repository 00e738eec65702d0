"""First estimates of the index's direction. Pass one to ``fit(pilot=...)``, by name or as an object."""

from semiparsim.pilots.copula import CopulaScore
from semiparsim.pilots.fixed import Fixed
from semiparsim.pilots.known_score import KnownScore
from semiparsim.pilots.lasso import Lasso
from semiparsim.pilots.monotone import Monotone
from semiparsim.pilots.plan_vershynin import PlanVershynin
from semiparsim.pilots.protocol import Pilot, PilotRun
from semiparsim.pilots.screened import Screened, run_pilot
from semiparsim.pilots.second_order import SecondOrder
from semiparsim.pilots.sir import LassoSIR
from semiparsim.sample import Sample

__all__ = [
    "CopulaScore",
    "Fixed",
    "KnownScore",
    "Lasso",
    "LassoSIR",
    "Monotone",
    "Pilot",
    "PilotRun",
    "PlanVershynin",
    "Sample",
    "Screened",
    "SecondOrder",
    "run_pilot",
]
