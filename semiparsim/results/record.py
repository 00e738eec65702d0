"""Everything that results keep of a fit, besides the model's data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.fit import Fit
from semiparsim.identification.reasons import Reason
from semiparsim.inference.covariance import Covariance
from semiparsim.stages.weak import Strength


@dataclass(frozen=True)
class CovarianceSetting:
    """A `Covariance` without its rows."""

    kind: str
    clusters: tuple[int, ...]
    maxlags: int
    df: float

    @classmethod
    def of(cls, covariance: Covariance) -> CovarianceSetting:
        """What `covariance` says of the errors."""
        clusters = tuple(int(codes.max()) + 1 for codes in covariance.groups)
        return cls(covariance.kind, clusters, covariance.maxlags, covariance.degrees_of_freedom)


@dataclass(frozen=True)
class StageRecord:
    """The fits of the first stages."""

    first: Sequence[FitRecord]
    instruments: IntArray  # the columns of their design that are in use as such
    strength: Strength | None  # None for sample selection


@dataclass(frozen=True)
class FitRecord:
    """A fit and its options. Only ``fit.state`` holds rows of the data."""

    fit: Fit
    method: str
    scale: str | int  # "outcome", "unit", or the column of the design whose coefficient is 1
    covariance: CovarianceSetting
    targets: IntArray  # the columns of the design to report
    pilot_name: str
    pilot_direction: FloatArray
    screened_to: int | None
    seed: int
    cluster_columns: frozenset[str] = frozenset()  # of the data, which a saved fit keeps
    stages: StageRecord | None = None

    @property
    def weakness(self) -> Strength | None:
        """The strength of the instruments, if tests must allow for it."""
        strength = None if self.stages is None else self.stages.strength
        return strength if strength is not None and strength.is_weak else None

    def without_rows(self) -> FitRecord:
        """A copy that holds no row of the data."""
        stages = self.stages and replace(
            self.stages, first=[each.without_rows() for each in self.stages.first]
        )
        return replace(self, fit=replace(self.fit, state=None), stages=stages)

    @property
    def has_index(self) -> bool:
        """Whether the selected fit has any column inside the link."""
        return bool(self.fit.mean.coefficients[~self.fit.mean.linear].any())

    @property
    def reasons(self) -> dict[int, Reason]:
        """Each column that has no estimate, and each target that has no standard error, with why."""
        targets = set(self.targets.tolist())
        return {j: why for j, why in self.fit.reasons.items() if j in targets or not why.cause.has_estimate}
