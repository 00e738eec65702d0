"""Predicted means with their confidence intervals."""

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import NewData
from semiparsim.inference.distribution import intervals
from semiparsim.losses.family import Family


class Prediction:
    """Predicted means of the outcome, as returned by `SingleIndexResults.get_prediction`.

    As in statsmodels, the attributes are arrays and `summary_frame` has the labels.
    """

    def __init__(
        self,
        rows: NewData,
        predictor: FloatArray,
        debiased: FloatArray,
        errors: FloatArray,
        family: Family,
        df: float,
    ) -> None:
        self._rows, self._predictor, self._errors = rows, predictor, errors
        self._debiased, self._family, self._df = debiased, family, df

    @property
    def predicted_mean(self) -> FloatArray:
        """The same values as `predict` gives."""
        return self._rows.spread(self._family.mean(self._predictor), is_mean=True)

    @property
    def se_mean(self) -> FloatArray:
        """Their standard errors, by the delta method."""
        return self._rows.spread(self._errors * self._family.derivatives(self._predictor)[1])

    predicted = predicted_mean
    se = se_mean

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """Lower and upper limits for each mean, at level ``1 - alpha``.

        They are built on the scale of the predictor, so probabilities stay in [0, 1] and counts positive.
        After selection they surround the debiased predictor, and reach at least to the predicted one.
        """
        low, high = intervals(self._debiased, self._errors, alpha, self._df).T
        limits = np.minimum(low, self._predictor), np.maximum(high, self._predictor)
        return np.column_stack([self._rows.spread(self._family.mean(limit)) for limit in limits])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Columns ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``, on the caller's index."""
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha)])
        columns = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return pd.DataFrame(values, index=self._rows.labels, columns=columns)
