"""The results of a fit to an ordered outcome, which has a probability for each category."""

from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.data import NewData
from semiparsim.effects.ordered import Cutpoints, chance_errors
from semiparsim.effects.predictions import predictor_estimates
from semiparsim.inference.distribution import intervals
from semiparsim.losses.ordered import Ordered
from semiparsim.results.single_index import RemovedDataError, SingleIndexResults


class OrderedPrediction:
    """Each row's probability of each category, as returned by `OrderedResults.get_prediction`.

    Attributes
    ----------
    predicted_mean, se_mean : ndarray of shape (rows, categories)
    """

    def __init__(self, chances: FloatArray, errors: FloatArray, index: pd.MultiIndex, df: float) -> None:
        self.predicted_mean = self.predicted = chances
        self.se_mean = self.se = errors
        self._index, self._df = index, df

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """Lower and upper limits in a last axis, built on the scale of the log odds."""
        chances = self.predicted_mean.ravel().clip(1e-15, 1 - 1e-15)
        errors = self.se_mean.ravel() / (chances * (1 - chances))
        limits = special.expit(intervals(special.logit(chances), errors, alpha, self._df))
        return limits.reshape(*self.se_mean.shape, 2)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns of `Prediction.summary_frame`, with a row for each row and category."""
        values = np.dstack([self.predicted_mean, self.se_mean, self.conf_int(alpha)]).reshape(-1, 4)
        return pd.DataFrame(values, self._index, ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"])


class OrderedResults(SingleIndexResults):
    """A fit of ``P(y > k) = F(m(x'b) - threshold_k)``, as `SingleIndexModel.fit` returns it.

    Predictions have a column for each category. Marginal effects and average predictions have a row for each,
    and ``labels["outcome"]`` names it. `link` and `rsquared` are of the categories scored evenly from 0 to 1.
    """

    @property
    def thresholds(self) -> pd.DataFrame:
        """Each threshold's ``coef`` and ``std err``, on a predictor that is ``x'b`` at the columns' means."""
        found, levels = self._row_state("thresholds").estimate(Cutpoints()), self._levels
        names = [f"{low}/{high}" for low, high in zip(levels, levels[1:], strict=False)]  # noqa: RUF007
        return pd.DataFrame({"coef": found.values, "std err": found.standard_errors}, names)

    @property
    def fittedvalues(self) -> Any:
        """Each fitted row's probability of each category."""
        return self._predicted(self._rows("fittedvalues").fitted_data())

    @property
    def resid(self) -> NoReturn:
        """Not defined for categories."""
        raise RemovedDataError("An ordered outcome has no residuals. Compare it with fittedvalues.")

    def treatment_effect(self, treatment: Any, estimand: str = "ate", by: Any = None) -> NoReturn:
        """Not available. Fit the event of being above a level, or use `get_margeff`."""
        raise ValueError(
            "treatment_effect takes no ordered outcome. Fit the event of being above one level, or use "
            "get_margeff(), which relies on the outcome's model alone."
        )

    @property
    def _levels(self) -> list[Any]:
        return self._data.outcome.levels or []

    def _predicted(self, rows: NewData) -> Any:
        chances = self._chances(rows)
        return chances if rows.labels is None else pd.DataFrame(chances, rows.labels, self._levels)

    def _chances(self, rows: NewData) -> FloatArray:
        mean = self._record.fit.mean
        chances = _spread(rows, cast(Ordered, mean.family).chances(mean.predictor(rows.exog, rows.baseline)))
        for end in (0, 1):
            chances[rows.certain == end] = np.eye(len(self._levels))[-end]
        return chances

    def _prediction(self, rows: NewData) -> OrderedPrediction:
        state = self._row_state("get_prediction")
        errors = predictor_estimates(state, rows.exog, rows.baseline)[1]
        errors = _spread(
            rows, chance_errors(state.local, state.inputs.widened(rows.exog), rows.baseline, errors)
        )
        labels = pd.RangeIndex(len(errors)) if rows.labels is None else rows.labels.to_flat_index()
        index = pd.MultiIndex.from_product([labels, self._levels], names=[labels.name, "outcome"])
        return OrderedPrediction(self._chances(rows), errors, index, self._table.df)


def _spread(rows: NewData, values: FloatArray) -> FloatArray:
    return np.column_stack([rows.spread(column) for column in values.T])
