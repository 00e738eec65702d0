"""The results of a fit."""

import copy
import warnings
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData, NewData
from semiparsim.data.offsets import given_offsets
from semiparsim.effects.form import linearity_test, specification_test
from semiparsim.effects.predictions import predictor_estimates
from semiparsim.exceptions import ExtrapolationWarning, IdentificationWarning
from semiparsim.fitting.state import RowState
from semiparsim.formula.design import ArrayDesign
from semiparsim.formula.variables import Steps
from semiparsim.frames.lazy import is_lazy, lazy_column, narrowed
from semiparsim.inference.specification import TestResult
from semiparsim.options import read_scale
from semiparsim.reporting.estimates import Description
from semiparsim.results import smooth, stages
from semiparsim.results.base import BaseResults
from semiparsim.results.coefficients import on_scale
from semiparsim.results.curves import plot_prediction
from semiparsim.results.describe import describe_fit, table_rows, weak_scale_notes
from semiparsim.results.link import ScaledLink
from semiparsim.results.margins import MarginalEffects, average_predictions, marginal_effects, spreads
from semiparsim.results.pilot import unit_direction
from semiparsim.results.prediction import Prediction
from semiparsim.results.record import FitRecord
from semiparsim.results.saved import write_results
from semiparsim.results.table import labelled
from semiparsim.results.treatment import TreatmentEffects, treatment_effects

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from semiparsim.model import SingleIndexModel


class RemovedDataError(ValueError, AttributeError):
    """The rows are gone. As an AttributeError, it lets ``hasattr(results, "resid")`` answer False."""


class SingleIndexResults(BaseResults):
    """A fitted single-index model, as returned by `SingleIndexModel.fit`.

    `params`, and every test, is the estimate of the targets. The link and all predictions use
    `sparse_params`, which equal `params` unless columns were selected. Arrays in give arrays out; pandas in
    gives labels out.

    Attributes
    ----------
    model : SingleIndexModel
    """

    def __init__(self, model: "SingleIndexModel", record: FitRecord) -> None:
        self.model, self._data, self._record = model, model.model_data, record
        self._coefficients = on_scale(record, self._data)
        self._link = ScaledLink(record.fit, self._coefficients.divisor)
        super().__init__(self._coefficients.table)
        # summary_col takes its row names from the model, which may be the copy that an earlier fit made.
        if len(record.targets) < len(self._data.names):
            self.model = copy.copy(model)
            self.model.__dict__.update(vars(model), data=SimpleNamespace(param_names=list(self._table.names)))
        elif isinstance(vars(model).get("data"), SimpleNamespace):
            self.model = copy.copy(model)
            self.model.__dict__.update({name: value for name, value in vars(model).items() if name != "data"})

    @property
    def nobs(self) -> int:
        """The number of rows fitted."""
        return self._data.nobs

    @property
    def df_model(self) -> float:
        """The degrees of freedom that the selected columns and the link use, without the intercept."""
        mean, diagnostics = self._record.fit.mean, self._record.fit.diagnostics
        shared = 2 if self._record.has_index else 1  # the link's intercept, and its slope if it has one
        return float(np.count_nonzero(mean.coefficients) + max(0, diagnostics.link_df - shared))

    @property
    def df_resid(self) -> float:
        """The degrees of freedom left, also by any fixed effects. Tests use `df_resid_inference`."""
        return max(1.0, self.nobs - self.df_model - 1 - self._record.fit.diagnostics.absorbed_df)

    @property
    def link_df(self) -> float:
        """The link's effective degrees of freedom, with its intercept: 2 for a line."""
        return float(self._record.fit.diagnostics.link_df)

    @property
    def rsquared(self) -> float:
        """The share of the outcome's weighted variance that `fittedvalues` explain, in every family."""
        return float(self._record.fit.diagnostics.rsquared)

    @property
    def deviance(self) -> float:
        """The family's deviance, as in statsmodels' GLM, with any weights scaled to a mean of 1."""
        return float(self._record.fit.diagnostics.deviance)

    @property
    def diagnostics(self) -> dict[str, Any]:
        """How the search went: the ``pilot``, the ``start`` that won, and whether it ``converged``."""
        start = self._record.fit.diagnostics.start
        return {"pilot": self._record.pilot_name, "start": start, "converged": self.converged}

    @property
    def method(self) -> str:
        """The method that made the fit."""
        return self._record.method

    @property
    def cov_type(self) -> str:
        """The kind of standard errors."""
        return self._record.covariance.kind

    @property
    def converged(self) -> bool:
        """Whether the fit's iterations converged."""
        return bool(self._record.fit.diagnostics.converged)

    @property
    def sparse_params(self) -> Any:
        """The selected fit's coefficients of all columns, on the current scale; zero off the `support`."""
        mean, data = self._record.fit.mean, self._data
        # Adding zero turns -0.0 into 0.0.
        values = mean.coefficients / np.where(mean.linear, 1, self._coefficients.divisor) + 0.0
        return labelled(values, data.regressors.labels if data.labelled else None)

    @property
    def support(self) -> Any:
        """The selected columns: a list of their names, or an array of positions if arrays came in."""
        columns = np.flatnonzero(self._record.fit.mean.coefficients)
        return self._data.regressors.labels[columns].tolist() if self._data.labelled else columns

    @property
    def pilot_params(self) -> Any:
        """The pilot's direction, with length 1 on every scale."""
        return unit_direction(self._record.pilot_direction, self._data)

    @property
    def index(self) -> Any:
        """Each fitted row's ``x @ sparse_params``, without the partially linear terms."""
        return self._by_row(self._link.index(self._rows("index").observed.exog))

    @property
    def fittedvalues(self) -> Any:
        """Each fitted row's predicted mean."""
        seen = self._rows("fittedvalues").observed
        return self._by_row(self._record.fit.mean.predict(seen.exog, seen.baseline))

    @property
    def resid(self) -> Any:
        """The outcome less `fittedvalues`."""
        return self._rows("resid").sample.endog - self.fittedvalues

    @property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """For each absorbed effect, what each level adds to the predictor.

        They have a mean of 0 over the rows; under the log link, their exponentials have a mean of 1. A level
        that was dropped is infinite if its outcome was always 0 or 1, and otherwise NaN.
        """
        values, found = self._record.fit.mean.effects, {}
        for effect in self._data.absorbed:
            own, values = np.split(values, [len(effect.levels)])
            own = np.where(effect.is_fitted, own, (effect.certain - 0.5) * np.inf)
            found[effect.name] = pd.Series(own, effect.levels.copy(), name=effect.name)
        return found

    @property
    def rsquared_within(self) -> float:
        """The share explained of the squared residuals that the absorbed effects alone leave; else NaN."""
        return float(self._record.fit.diagnostics.rsquared_within)

    @property
    def default_model_infos(self) -> dict[str, Any]:
        """The rows that statsmodels' ``summary_col`` adds: the fixed effects, and measures of fit."""
        return {
            name: lambda _, text=text: text for name, text in table_rows(self._record, self._data).items()
        }

    def normalize(self, how: Any) -> SingleIndexResults:
        """The same fit on another scale, by the delta method.

        Parameters
        ----------
        how : str
            "outcome", "unit", or the name of a selected column, whose coefficient becomes 1.

        Returns
        -------
        SingleIndexResults
            New results. Predictions, marginal effects and partially linear terms do not change.
        """
        results = type(self)(
            self.model, replace(self._record, scale=read_scale(how, self.method, self._data))
        )
        results._warn_of_weak_scale()
        return results

    def link(self, u: Any) -> Any:
        """The mean of the outcome at index values `u`, with all that is outside the link at its mean.

        `u` is on the current scale, as `index` is. The result has its shape and labels.
        """
        return self._link(u)

    def predict(
        self, exog: Any = None, transform: bool = True, *, offset: Any = None, exposure: Any = None
    ) -> Any:
        """The predicted mean of the outcome.

        Parameters
        ----------
        exog : DataFrame, dict or array_like, optional
            New rows; for a formula, its original variables. The default is the rows fitted.
        transform : bool
            False takes `exog` as the design itself, with a column for each of ``model.exog_names``.
        offset, exposure : str, float, Series or array_like, optional
            Those of the rows. If the model named a column, the default is that column. Otherwise new rows
            have an offset of 0 and an exposure of 1, as in statsmodels.

        Returns
        -------
        Series or ndarray
            NaN for a row with a missing value, or of a level that was dropped for having a single row.
            A Dask DataFrame gives a Dask Series, which is not yet computed.
        """
        if is_lazy(exog):
            named = {spec for spec in (offset, exposure) if isinstance(spec, str)}
            if not all(each is None or np.isscalar(each) for each in (offset, exposure)):
                raise ValueError(
                    "For a Dask DataFrame, offset and exposure must be a column's name or a number."
                )
            plain, needed = self._without_rows(), self._data.variables | named
            frame = narrowed(exog, needed) if transform and needed <= set(map(str, exog.columns)) else exog
            return lazy_column(
                frame, partial(plain.predict, transform=transform, offset=offset, exposure=exposure)
            )
        rows = self._new_rows(exog, "predict() without new rows", offset, exposure, transform)
        mean = self._record.fit.mean
        if exog is not None and (count := mean.is_far(rows.exog).sum()):
            message = (
                f"{count:,} of the rows lie far outside the fitted data, so their predictions are guesses."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=2)
        return self._predicted(rows)

    def get_prediction(
        self,
        exog: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        transform: bool = True,
        at: Any = None,
        by: Any = None,
        average: bool | None = None,
    ) -> Any:
        """Predicted means with standard errors and confidence intervals, for each row or on average.

        Parameters
        ----------
        exog, offset, exposure, transform
            See `predict`.
        at, by
            See `get_margeff`. They give averages over the rows fitted.
        average : bool, optional
            Whether to average the rows' means. By default, if there is `at` or `by`.

        Returns
        -------
        Prediction or AveragePredictions
            Averages over the rows fitted are debiased, and their errors include that of sampling the rows.
        """
        state, has_cases = self._row_state("get_prediction"), at is not None or by is not None
        rows = self._new_rows(exog, "get_prediction", offset, exposure, transform)
        if average or (has_cases and average is None):
            is_new = any(each is not None for each in (exog, offset, exposure))
            return average_predictions(self._record, state, self._data, at, by, rows if is_new else None)
        if has_cases:
            raise ValueError("at and by give averages. For each row's mean, pass data.assign(...) as exog.")
        return self._prediction(rows)

    def get_margeff(
        self,
        at: Any = None,
        method: str = "dydx",
        *,
        by: Any = None,
        variables: Any = None,
        dummy: bool = True,
        count: bool = False,
    ) -> MarginalEffects:
        """The average effect of each original variable on the mean, through transforms and interactions.

        Dummies and factors get a change from the reference level, other variables a slope. The effects
        are debiased, and their errors include the link's.

        Parameters
        ----------
        at : dict or {"overall", "mean", "median", "zero"}, optional
            Set variables to a value, or to each of a list of values, in every row: ``{"age": [30, 50]}``.
            Or set all to their means or medians, within each group of `by`; or to zero.
        method : {"dydx", "eyex", "dyex", "eydx"}
            "ey" takes the effect on the log of the mean, and "ex" the slope in the log of the variable.
        by : str or list of str, optional
            Average within each group of these variables.
        variables : str or list of str, optional
            The variables to report. The default is all, or with `targets` those that enter one.
        dummy : bool
            False gives a slope to a number with two values too, as statsmodels does by default.
        count : bool
            Give a count half the change from one below it to one above, in place of a slope.

        Returns
        -------
        MarginalEffects
        """
        state, steps = self._row_state("get_margeff"), Steps(dummy, count)
        return marginal_effects(self._record, state, self._data, at, by, variables, method, steps)

    def treatment_effect(self, treatment: Any, estimand: str = "ate", by: Any = None) -> TreatmentEffects:
        """The doubly robust effect of a treatment, given the model's other variables.

        This fit models the outcome, and a second single-index model the chance of treatment. The estimate
        is consistent if either is right. It is causal only if those variables hold all confounders.

        Parameters
        ----------
        treatment : str
            A variable with two values, or a factor. Each level is compared with the reference level.
        estimand : {"ate", "att", "atu"}
            Average over all rows, over those that have the level, or over those that have the reference.
        by : str or list of str, optional
            Average within each group of these variables.

        Returns
        -------
        TreatmentEffects
            An effect is NaN if over a tenth of its population has no counterpart at one of its two levels.

        Raises
        ------
        ValueError
            If that holds for every effect, or the model has fixed effects, instruments or `observed`.
        """
        state = self._row_state("treatment_effect")
        return treatment_effects(self._record, state, self._data, treatment, estimand, by)

    def plot_prediction(
        self, variable: Any, *, by: Any = None, at: Any = None, alpha: float = 0.05, ax: "Axes | None" = None
    ) -> "Figure":
        """Plot the average prediction as one variable is set to each of its values, with intervals.

        Parameters
        ----------
        variable : str
            A number runs from its 1st to its 99th percentile, unless `at` gives its values.
        by : str or list of str, optional
            Draw a curve for each group of these variables.
        at : dict, optional
            Set other variables too, with a curve for each combination of their values.
        alpha : float
            One less the confidence level.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_prediction(self, self._rows("plot_prediction"), variable, by, at, alpha, ax)

    def test_linearity(self) -> TestResult:
        """Test that the link is linear, so that OLS or the family's GLM would do."""
        return linearity_test(self._row_state("test_linearity"))

    def test_specification(self) -> TestResult:
        """Test that one index is enough. If it rejects at 5%, its `terms` say what to add to the formula."""
        state = self._row_state("test_specification")
        test = specification_test(state)
        return replace(test, terms=smooth.blamed_terms(state, self._data)) if test.pvalue < 0.05 else test

    @property
    def first_stage(self) -> Any:
        """The results of the endogenous regressor's linear fit, or of the selection equation.

        With several endogenous columns it is a dict of results, by name.
        """
        models = stages.stages_of(self._data, "first_stage").first
        assert self._record.stages is not None
        found = {
            data.outcome.name: type(self)(self.model.from_model_data(data), record)
            for data, record in zip(models, self._record.stages.first, strict=True)
        }
        return found if len(found) > 1 else found.popitem()[1]

    def test_exogeneity(self) -> TestResult:
        """Test that the endogenous regressors need no instruments, or that selection needs no correction."""
        state = self._row_state("test_exogeneity")
        return stages.stage_tests(state, self._data, "test_exogeneity", instruments=False).exogeneity()

    def test_overidentification(self) -> TestResult:
        """Test that all instruments point to the same coefficients. It needs a spare one."""
        state = self._row_state("test_overidentification")
        return stages.stage_tests(state, self._data, "test_overidentification").overidentification()

    def anderson_rubin(self, value: Any = 0.0, alpha: float = 0.05) -> stages.AndersonRubin:
        """Test the endogenous coefficients in a way that holds however weak the instruments are.

        Parameters
        ----------
        value : float, list or dict
            Their values under the hypothesis, on the outcome scale.
        alpha : float
            One less the level of the confidence set.

        Returns
        -------
        AndersonRubin
            With ``statistic``, ``pvalue`` and, for one endogenous regressor, ``confidence_set``.
        """
        return stages.anderson_rubin(self._row_state("anderson_rubin"), self._data, value, alpha)

    @property
    def smooth_terms(self) -> pd.DataFrame:
        """Each smooth term's ``df``, and tests of zero (``pvalue``) and of a line (``pvalue_straight``)."""
        return smooth.smooth_table(self._row_state("smooth_terms"), self._data.names)

    def plot_terms(self, *, alpha: float = 0.05) -> "Figure":
        """Plot each curve with its pointwise band at level ``1 - alpha``, and each surface as contours."""
        return smooth.plot_terms(self._row_state("plot_terms"), self._data.names, alpha)

    def plot_link(self, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
        """Plot the link with a pointwise band, mean outcomes in bins of the index, and a rug.

        Parameters
        ----------
        alpha : float
            One less the band's confidence level. Method "liu-tao" has no band.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self._link.plot(self._rows("plot_link"), alpha, self._table.df, ax)

    def remove_data(self) -> None:
        """Drop every row of the data from these results. The model, and other results, keep theirs.

        Estimates, tests, summaries, `normalize`, `link` and `predict` on new rows still work.
        """
        self.__dict__.update(vars(self._without_rows()))

    def _predicted(self, rows: NewData) -> Any:
        means = self._record.fit.mean.predict(rows.exog, rows.baseline)
        return labelled(rows.spread(means, is_mean=True), rows.labels)

    def _prediction(self, rows: NewData) -> Any:
        state, mean = self._row_state("get_prediction"), self._record.fit.mean
        debiased, errors = predictor_estimates(state, rows.exog, rows.baseline, mean.controls)
        predictor = mean.predictor_of_mean(rows.exog, rows.baseline)
        return Prediction(rows, predictor, debiased, errors, mean.family, self._table.df)

    def _without_rows(self) -> SingleIndexResults:
        return type(self)(self.model.without_rows(), self._record.without_rows())

    def _warn_of_weak_scale(self) -> None:
        for note in weak_scale_notes(self._record, self._data, self._coefficients):
            warnings.warn(note, IdentificationWarning, stacklevel=3)

    def _describe(self) -> Description:
        return describe_fit(self._record, self._data, self._coefficients)

    def _spreads(self) -> FloatArray:
        data = self._rows("per_sd")
        return spreads(data.observed.exog[:, self._record.targets], data.sample.weights)

    def _state(self) -> tuple[str, dict[str, Any]]:
        return "fit", write_results(self._data, self._record)

    def __copy__(self) -> SingleIndexResults:
        # Not by way of the saved form, which leaves out the columns that the fit does not use.
        return type(self)(self.model, self._record)

    def __deepcopy__(self, memo: dict[int, Any]) -> SingleIndexResults:
        return type(self)(copy.deepcopy(self.model, memo), self._record)

    def _rows(self, what: str) -> ModelData:
        if not self._data.has_rows:
            raise RemovedDataError(f"{what} needs the rows that remove_data() dropped; fit the model again.")
        return self._data

    def _row_state(self, what: str) -> RowState:
        if self.method == "liu-tao":
            raise ValueError(
                f"{what} is not available for method='liu-tao'; use the default, method='refined'."
            )
        self._rows(what)
        assert self._record.fit.state is not None
        return self._record.fit.state

    def _by_row(self, values: FloatArray) -> Any:
        return labelled(values, self._data.row_labels if self._data.labelled else None)

    def _new_rows(self, exog: Any, what: str, offset: Any, exposure: Any, transform: bool = True) -> NewData:
        given, data = given_offsets(offset, exposure), self._data
        if exog is None:
            return self._rows(what).fitted_data(**given)
        if not transform:
            if data.fixed_effects:
                raise ValueError("The design does not hold the fixed effects' levels: use transform=True.")
            design = ArrayDesign(data.regressors.labels, is_named=True)
            data = replace(data, regressors=replace(data.regressors, design=design))
        return data.new_data(exog, **given)
