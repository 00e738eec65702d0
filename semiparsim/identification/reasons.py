"""Why a coefficient or an effect has no estimate, or no test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from semiparsim.exceptions import (
    AliasedColumnWarning,
    IdentificationWarning,
    SeparationWarning,
    listing_by_cause,
)


class Cause(Enum):
    """The kinds of reason. Each decides its warning, and how the summary introduces it."""

    ALIASED = "aliased"  # constant, or a combination of earlier columns; left out
    ABSORBED = "absorbed"  # aliased once the fixed effects are taken out; left out
    SEPARATED = "separated"  # aliased once the perfectly predicted rows are gone; left out
    UNANCHORED = "unanchored"  # fitted, but it stands in for a SEPARATED column too
    SEPARATES = "separates"  # fitted, on rows that include those it predicts perfectly
    LONE = "lone"  # differs in only one row or cluster
    LEANS = "leans"  # is measured against what only one row or cluster shows
    NESTED = "nested"  # one of a set of fixed effects that lie within the clusters
    EXPLAINED = "explained"  # has no variation of its own in the linearised model
    NO_OVERLAP = "no overlap"  # only in fits that 0.1.0 saved
    EMPTY_CELL = "empty cell"  # an effect at a combination of values that the data do not span

    @property
    def has_estimate(self) -> bool:
        """Whether only the error is missing."""
        return self not in (Cause.ALIASED, Cause.ABSORBED, Cause.SEPARATED, Cause.EMPTY_CELL)

    @property
    def lead(self) -> str:
        """What the summary's note starts with."""
        if not self.has_estimate:
            return "Not estimated"
        return "No standard error" if self in (Cause.LONE, Cause.LEANS, Cause.NESTED) else "Not identified"

    @property
    def warning(self) -> type[Warning] | None:
        """The class to warn with. Fixed effects within clusters are ordinary, and get only a note."""
        if self in (Cause.SEPARATED, Cause.UNANCHORED, Cause.SEPARATES):
            return SeparationWarning
        if self in (Cause.ALIASED, Cause.ABSORBED):
            return AliasedColumnWarning
        return None if self is Cause.NESTED else IdentificationWarning


@dataclass(frozen=True)
class Reason:
    """A cause, and a clause for the user whose subject is the column or effect: "is constant"."""

    cause: Cause
    words: str


def notes_on(reasons: Mapping[str, Reason]) -> Iterator[str]:
    """The summary's notes on these named rows: one for each lead."""
    for lead in dict.fromkeys(cause.lead for cause in Cause):
        if causes := {name: why.words for name, why in reasons.items() if why.cause.lead == lead}:
            yield f"{lead}: {listing_by_cause(causes)}."
