"""What a pilot is, and what running one gives."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from semiparsim._typing import FloatArray
from semiparsim.sample import Sample


@runtime_checkable
class Pilot(Protocol):
    """A first estimate of the index's direction. Any object with this one method is a pilot."""

    def estimate(self, sample: Sample) -> ArrayLike:
        """Return one number per column of ``sample.exog``, in its units and at any scale."""


@dataclass(frozen=True)
class PilotRun:
    """A pilot's checked answer."""

    direction: FloatArray  # (p,), in exog's units
    name: str  # for the summary
    screened_to: int | None = None  # how many columns the pilot saw, if a screen chose them
    details: Any = None  # a built-in pilot's intermediate results, on the columns that it saw
