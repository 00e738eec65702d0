"""The pilots that have a name."""

from collections.abc import Callable

from semiparsim.pilots.copula import CopulaScore
from semiparsim.pilots.lasso import Lasso
from semiparsim.pilots.monotone import Monotone
from semiparsim.pilots.plan_vershynin import PlanVershynin
from semiparsim.pilots.protocol import Pilot
from semiparsim.pilots.second_order import SecondOrder
from semiparsim.pilots.sir import LassoSIR

NAMED: dict[str, Callable[[], Pilot]] = {
    "copula": CopulaScore,
    "sir": LassoSIR,
    "monotone": Monotone,
    "gaussian": PlanVershynin,
    "lasso": Lasso,
    "second-order": SecondOrder,
}


def resolve_pilot(pilot: str | Pilot) -> Pilot:
    """The pilot that a name stands for, or `pilot` itself if it is one."""
    if isinstance(pilot, type):
        raise TypeError(f"pilot must be an object, not a class: write {pilot.__name__}().")
    if isinstance(pilot, Pilot):
        return pilot
    choices = f"one of {', '.join(map(repr, NAMED))}, or an object with a method estimate(sample)"
    if not isinstance(pilot, str):
        raise TypeError(
            f"pilot must be {choices}, not of type {type(pilot).__name__}. "
            "To start from given coefficients, use pilots.Fixed(direction)."
        )
    if pilot not in NAMED:
        raise ValueError(f"Unknown pilot {pilot!r}. Use {choices}.")
    return NAMED[pilot]()
