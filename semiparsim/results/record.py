"""Everything that results keep of a fit, besides the model's data."""

from dataclasses import dataclass

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.fit import Fit
from semiparsim.identification.reasons import Reason
from semiparsim.inference.covariance import Covariance


@dataclass(frozen=True)
class CovarianceSetting:
    """A `Covariance` without its rows."""

    kind: str
    clusters: tuple[int, ...]
    maxlags: int
    df: float

    @classmethod
    def of(cls, covariance: Covariance) -> "CovarianceSetting":
        """What `covariance` says of the errors."""
        clusters = tuple(int(codes.max()) + 1 for codes in covariance.groups)
        return cls(covariance.kind, clusters, covariance.maxlags, covariance.degrees_of_freedom)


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

    @property
    def has_index(self) -> bool:
        """Whether the selected fit has any column inside the link."""
        return bool(self.fit.mean.coefficients[~self.fit.mean.linear].any())

    @property
    def reasons(self) -> dict[int, Reason]:
        """Each column that has no estimate, and each target that has no standard error, with why."""
        targets = set(self.targets.tolist())
        return {j: why for j, why in self.fit.reasons.items() if j in targets or not why.cause.has_estimate}
