"""The model as a scikit-learn regressor and classifier, for pipelines and cross-validation."""

from typing import Any, Self

import numpy as np
import pandas as pd
from statsmodels.genmod.families import Gaussian

from semiparsim._typing import FloatArray
from semiparsim.data.build import MIN_ROWS
from semiparsim.data.offsets import given_offsets
from semiparsim.exceptions import SeparationError
from semiparsim.model import SingleIndexModel

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.metrics import r2_score
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'These estimators need scikit-learn 1.6 or later: pip install "semiparsim[sklearn]"'
    ) from error


class _Estimator(BaseEstimator):
    def __init__(
        self,
        *,
        family: Any = None,
        linear: Any = (),
        smooth: Any = (),
        method: str = "refined",
        pilot: Any = "copula",
        keep: Any = (),
        targets: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.linear = linear
        self.smooth = smooth
        self.method = method
        self.pilot = pilot
        self.keep = keep
        self.targets = targets
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, X: Any, y: Any, sample_weight: Any, **given: Any) -> Self:
        if hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        options = self.get_params(deep=False)
        given |= {name: options.pop(name) for name in ("family", "linear", "smooth")}
        given["weights"] = None if sample_weight is None else np.asarray(sample_weight)
        try:
            model = SingleIndexModel(y, X, **given)
        except SeparationError:
            # One easy fold must not end a cross-validation. A family that was given fails again.
            model = SingleIndexModel(y, X, **given | {"family": self.family or Gaussian()})
        self.results_ = model.fit(**options)
        self.coef_ = pd.Series(self.results_.sparse_params).fillna(0).to_numpy()
        return self


class SingleIndexRegressor(RegressorMixin, _Estimator):
    """Predict with a single-index model, whose link is estimated.

    Parameters
    ----------
    family, linear, smooth
        See `SingleIndexModel`. Without a family, a 0/1 outcome that a column separates completely has no
        Binomial fit, and gets least squares.
    method, pilot, keep, targets, random_state, n_jobs
        See `SingleIndexModel.fit`. Predictions do not depend on `targets`, so name one to save time on wide
        data.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The coefficients that `predict` uses, beside any curves; zero for the columns that were not selected.
    results_ : SingleIndexResults
        The whole fit, with its debiased estimates and tests.
    n_features_in_ : int
        The number of features, p.
    feature_names_in_ : ndarray of str
        Only if `X` had names.
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the model to the features `X` and the outcome `y`. `sample_weight` holds sampling weights."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=MIN_ROWS)
        return self._fit(X, y, sample_weight, **_by_position(offset, exposure))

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


class SingleIndexClassifier(ClassifierMixin, _Estimator):
    """Tell two classes apart with Klein and Spady's model.

    It has the parameters and attributes of `SingleIndexRegressor`, and ``classes_``.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the probability of the later class. `sample_weight` holds sampling weights."""
        X, y = validate_data(self, X, y, ensure_min_samples=MIN_ROWS)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if weights.shape == y.shape and len(np.unique(codes[weights != 0])) == 1 < len(self.classes_):
            raise ValueError("sample_weight is zero for all but one class.")
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported; y has {len(self.classes_):,} class(es). "
                "For more, wrap the estimator in OneVsRestClassifier."
            )
        return self._fit(X, codes, sample_weight)

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each of `classes_`, for each row of `X`."""
        check_is_fitted(self)
        later = self.results_.predict(validate_data(self, X, reset=False)).clip(0, 1)
        return np.column_stack([1 - later, later])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class."""
        later = self.predict_proba(X).argmax(axis=1)
        return self.classes_[later]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _by_position(offset: Any, exposure: Any) -> dict[str, Any]:
    """In scikit-learn, labels of rows mean nothing."""
    return {option: getattr(spec, "array", spec) for option, spec in given_offsets(offset, exposure).items()}
