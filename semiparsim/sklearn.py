"""The model as a scikit-learn regressor, for pipelines and cross-validation."""

from typing import Any, Self

import pandas as pd
from statsmodels.genmod.families import Gaussian

from semiparsim._typing import FloatArray
from semiparsim.data.build import MIN_ROWS
from semiparsim.data.offsets import given_offsets
from semiparsim.exceptions import SeparationError
from semiparsim.model import SingleIndexModel

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.metrics import r2_score
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'SingleIndexRegressor needs scikit-learn 1.6 or later: pip install "semiparsim[sklearn]"'
    ) from error


class SingleIndexRegressor(RegressorMixin, BaseEstimator):
    """Predict with a sparse single-index model, whose link is estimated.

    Parameters
    ----------
    family, linear
        See `SingleIndexModel`. Without a family, a 0/1 outcome that a column separates completely has no
        Binomial fit, and gets least squares.
    method, pilot, keep, targets, random_state, n_jobs
        See `SingleIndexModel.fit`. Predictions do not depend on `targets`, so name one to save time on wide
        data.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The coefficients that `predict` uses; zero for the columns that were not selected.
    results_ : SingleIndexResults
        The whole fit, with its debiased estimates and tests.
    n_features_in_ : int
        The number of features, p.
    feature_names_in_ : ndarray of str
        Only if `X` had names.
    """

    def __init__(
        self,
        *,
        family: Any = None,
        linear: Any = (),
        method: str = "refined",
        pilot: Any = "copula",
        keep: Any = (),
        targets: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.linear = linear
        self.method = method
        self.pilot = pilot
        self.keep = keep
        self.targets = targets
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, offset: Any = None, exposure: Any = None) -> Self:
        """Fit the model to the features `X` and the outcome `y`, with any offset or exposure of each row."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=MIN_ROWS)
        if hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        options = self.get_params(deep=False)
        family, given = (
            options.pop("family"),
            _by_position(offset, exposure) | {"linear": options.pop("linear")},
        )
        try:
            model = SingleIndexModel(y, X, family=family, **given)
        except SeparationError:
            # One easy fold must not end a cross-validation. A family that was given fails again.
            model = SingleIndexModel(y, X, family=family or Gaussian(), **given)
        self.results_ = model.fit(**options)
        self.coef_ = pd.Series(self.results_.sparse_params).fillna(0).to_numpy()
        return self

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> FloatArray:
        """The predicted mean of the outcome for each row of `X`; by default for an exposure of 1."""
        check_is_fitted(self)
        return self.results_.predict(validate_data(self, X, reset=False), **_by_position(offset, exposure))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """The R-squared of `predict`."""
        return float(
            r2_score(y, self.predict(X, offset=offset, exposure=exposure), sample_weight=sample_weight)
        )


def _by_position(offset: Any, exposure: Any) -> dict[str, Any]:
    """In scikit-learn, labels of rows mean nothing."""
    return {option: getattr(spec, "array", spec) for option, spec in given_offsets(offset, exposure).items()}
