"""The strength of instruments, and tests of exogeneity, of overidentification and of Anderson and Rubin.

Each statistic is a sum over rows, so joint covariances of both stages follow from the rows' parts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.regression import jacobian
from semiparsim.inference.distribution import wald_pvalues
from semiparsim.inference.influence import Estimate
from semiparsim.inference.specification import TestResult
from semiparsim.inference.wald import UntestableError, wald_statistic
from semiparsim.stages.first import enlarged, responses, root_of
from semiparsim.stages.state import StagedState, instrument_slopes, instrument_values
from semiparsim.stages.weak import Strength
from semiparsim.stats.projection import inverse_gram, orthonormal

_GRID = 400  # directions in which an Anderson-Rubin set is searched


@dataclass(frozen=True)
class StageTests:
    """For a fit whose stages are those of the `endogenous` columns, in order."""

    state: StagedState
    endogenous: IntArray

    def strength(self) -> Strength:
        """Each regressor's first stage is taken net of the others' (Sanderson and Windmeijer 2016)."""
        (slopes, parts), count, found = self._first, len(self.endogenous), []
        free = len(slopes) - count + 1
        for j in range(count):
            others, mix = np.arange(count) != j, np.ones(count)
            mix[others] = -np.linalg.lstsq(slopes[:, others], slopes[:, j], rcond=None)[0]
            own, errors = slopes @ mix, parts @ mix
            root = self._root(np.column_stack([errors, self._coefficients[1][:, j]]))
            first, second = root[:, :-1], root[:, -1]
            size = float(own @ own)
            effective = size / max(float(np.sum(first**2)), 1e-20 * size, 1e-300) * len(own) / free
            try:
                statistic = min(wald_statistic(Estimate(own, first), np.inf) / free, 1e20)
            except UntestableError:  # more instruments than clusters
                statistic = effective
            pair = [each / (np.abs(each).max() or 1) for each in (first @ own, second)]
            correlation = pair[0] @ pair[1] / (np.prod(np.linalg.norm(pair, axis=1)) or 1)
            found.append((statistic, min(statistic, effective), correlation))
        return Strength(*np.array(found).T)

    def exogeneity(self) -> TestResult:
        """Do the first stages' residuals explain the outcome's (Hausman 1978; Smith and Blundell 1986)?

        If they do not, their own errors do not matter. A control on both sides of the link counts once.
        """
        state, local, fit = self.state, self.state.local, self.state.local.wider
        null = "the regressors are exogenous" if len(self.endogenous) else "selection causes no bias"
        values: FloatArray = np.zeros(0)
        weights, residuals = fit.design[:, :0], enlarged(local)
        if len(state.sources):
            values, influence, units, _ = local.given_controls(local.coefficients(state.inputs.controls))
            sums = 1.0 * (state.sources[:, None] == np.unique(state.sources))
            values, weights = values @ sums, responses(influence, units) @ sums
        if (moments := state.moments) is not None:
            gaps = self._residualized(fit.projector.project(moments.gaps(state.inputs) * fit.root[:, None]))
            gaps = orthonormal(gaps[:, gaps.std(axis=0) > 1e-7 * moments.stand_ins.std(axis=0)])
            more, on_noise = local.sums_given_controls(gaps)
            values, weights = np.append(values, more), np.hstack([weights, on_noise])
            residuals = residuals - gaps @ (residuals @ gaps)
        if not len(values):
            return TestResult(np.nan, np.nan, np.nan, null, "the instruments leave no residual")
        return self._wald(null, values, self._root(weights * residuals[:, None]))

    def overidentification(self) -> TestResult:
        """The robust score test that the spare instruments explain nothing (Wooldridge 1995)."""
        null, (values, parts) = "the instruments agree with each other", self._spare
        if not len(values):
            return TestResult(np.nan, np.nan, np.nan, null, "it needs more instruments than regressors")
        return self._wald(null, values, self._root(parts))

    def anderson_rubin(self, hypothesis: FloatArray) -> TestResult:
        """Do the instruments explain the outcome, once the regressors' effect under `hypothesis` is out?

        Their coefficients would be ``P (b - hypothesis) + e``, with the first stages P, the estimates b, and
        the coefficients e of the spare instruments. That is a reduced form, which is normal however weak P
        is. Under a straight link this is Anderson and Rubin's (1949) test, and otherwise its linearisation.
        """
        mix = np.append(self._coefficients[0] - hypothesis, 1)
        return self._reduced_form_test(mix)

    def confidence_set(self, alpha: float) -> list[tuple[float, float]]:
        """The intervals of one coefficient that `anderson_rubin` does not reject."""
        (value,), parts = self._coefficients
        error = float(np.linalg.norm(self._root(parts)))

        def slack(angle: float) -> float:  # the hypothesis is tan(angle) errors from the estimate
            return self._reduced_form_test(np.array([-np.sin(angle) * error, np.cos(angle)])).pvalue - alpha

        angles = np.linspace(-np.pi / 2, np.pi / 2, _GRID + 1)
        inside = np.array([slack(angle) > 0 for angle in angles])
        ends = [
            float(value + error * np.tan(optimize.brentq(slack, *angles[k : k + 2])))
            for k in np.flatnonzero(np.diff(inside))
        ]
        ends = [-np.inf] * int(inside[0]) + ends + [np.inf] * int(inside[-1])
        return list(zip(ends[::2], ends[1::2], strict=True))

    def _reduced_form_test(self, mix: FloatArray) -> TestResult:
        values, root = self._reduced_form
        return self._wald("the endogenous coefficients have the values given", values @ mix, root @ mix)

    @cached_property
    def _reduced_form(self) -> tuple[FloatArray, FloatArray]:
        """P beside e, and a root with a slice for each entry. The last slices hold the error of b too."""
        (slopes, first), (spare, spare_parts) = self._first, self._spare
        last = self._coefficients[1] @ slopes.T + spare_parts @ self._across.T
        parts = np.concatenate([first, last[:, :, None]], axis=2)
        root = self._root(parts.reshape(len(parts), -1)).reshape(-1, *parts.shape[1:])
        return np.column_stack([slopes, self._across @ spare]), root

    @cached_property
    def _first(self) -> tuple[FloatArray, FloatArray]:
        """The coefficients of the orthonormal instruments, a column a stage; and the rows' parts in them."""
        basis, stages = self.state.basis, self.state.stages
        parts = [
            stage.gathered(basis * (stage.residuals * stage.state.local.base.problem.loss.scale)[:, None])
            for stage in stages
        ]
        return instrument_slopes(stages, basis), np.stack(parts, axis=2)

    @cached_property
    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        return self.state.local.parts(self.state.local.coefficients(self.endogenous))

    @cached_property
    def _across(self) -> FloatArray:
        """The combinations of the instruments that no first stage uses."""
        slopes = self._first[0]
        return linalg.qr(slopes / np.abs(slopes).max(axis=0))[0][:, slopes.shape[1] :]

    @cached_property
    def _spare(self) -> tuple[FloatArray, FloatArray]:
        """The coefficients that those would get beside the regressors, and the rows' parts in them."""
        state, fit = self.state, self.state.local.wider
        x: FloatArray = instrument_values(state.stages[0], state.basis) @ self._across
        if not x.size:
            return np.zeros(0), x
        is_outside = state.inputs.linear[self.endogenous].all()
        x = self._residualized(
            fit.projector.project(x * fit.root[:, None]) if is_outside else jacobian(fit, x)
        )
        return state.local.parts_of_sums(x @ inverse_gram(x.T @ x) * fit.problem.loss.scale)

    def _residualized(self, columns: FloatArray) -> FloatArray:
        hat_root = self.state.local.wider.hat_root
        return columns - hat_root @ (hat_root.T @ columns)

    def _root(self, parts: FloatArray) -> FloatArray:
        return root_of(parts, self.state.inputs.covariance)

    def _wald(self, null: str, values: FloatArray, root: FloatArray) -> TestResult:
        count, df = len(values), self.state.inputs.covariance.degrees_of_freedom
        try:
            statistic = wald_statistic(Estimate(values, root), df)
        except UntestableError as error:
            return TestResult(np.nan, np.nan, np.nan, null, str(error))
        if np.isinf(df):
            return TestResult(
                statistic, float(wald_pvalues(np.array(statistic), np.array(count), df)), count, null, "chi2"
            )
        # Hotelling's correction, since the clusters estimate the covariance.
        statistic *= (df - count + 1) / df
        pvalue = float(wald_pvalues(np.array(statistic), np.array(count), df - count + 1))
        return TestResult(statistic / count, pvalue, count, null, "F")
