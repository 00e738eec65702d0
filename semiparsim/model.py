"""The public model: it checks the data and options, and hands arrays to the estimators."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
from statsmodels.base.model import Model

from semiparsim import options
from semiparsim._typing import FloatArray
from semiparsim.data import ModelData, build
from semiparsim.data.dependence import cluster_columns, read_covariance
from semiparsim.data.outcome import statsmodels_family
from semiparsim.data.recipe import Recipe
from semiparsim.data.stages import without_controls
from semiparsim.exceptions import ColumnError, MissingDataWarning, check_choice, listing
from semiparsim.fitting.fit import fit_refined
from semiparsim.fitting.long.fit import fit_long
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.environment import chosen_namespace
from semiparsim.formula.syntax import has_dot
from semiparsim.frames.lazy import is_lazy
from semiparsim.habits import refuse_habits
from semiparsim.inference.covariance import Covariance
from semiparsim.notices import warn_about, without_void_errors
from semiparsim.parallel import Workers
from semiparsim.partitioned.partitions import Partitions
from semiparsim.partitioned.refusals import refuse
from semiparsim.partitioned.results import DaskResults
from semiparsim.pilots import Pilot, PilotRun, run_pilot
from semiparsim.results import PilotResults, SingleIndexResults, results_of
from semiparsim.results.record import CovarianceSetting, FitRecord
from semiparsim.sample import LONG_ROWS, Sample
from semiparsim.two_stage import fit_in_stages


class SingleIndexModel(Model):
    """The model ``E[y | x] = m(x'b)``, with an unknown link m and possibly more columns than rows.

    Parameters
    ----------
    endog : array_like of shape (n,)
        The outcome: numbers, booleans, text with two levels, of which the later is the event, or an ordered
        categorical.
    exog : array_like or DataFrame of shape (n, p)
        Numeric regressors. Add no intercept: the link absorbs it.
    family : statsmodels family, optional
        Gaussian, Binomial, Poisson, or Gamma, Tweedie or InverseGaussian with the log link. The default is
        Binomial for an outcome of zeros and ones, and otherwise Gaussian.
    weights : str, Series or array_like, optional
        Sampling weights. A Series is aligned by label. Their scale is irrelevant, and a zero drops its row.
    offset, exposure : str, Series or array_like, optional
        A known summand of the predictor, outside the link. An exposure, such as a population or a time at
        risk, adds its logarithm; it must be positive, and needs a family with the log link.
    linear : names, terms or positions, optional
        Columns z that enter outside the link, as in ``m(x'b) + z'a``.
    smooth : names, terms or positions, or True, optional
        Columns that get a penalised curve. True lets the data choose curves and pairs.
    missing : {"raise", "drop"}
        What to do with rows that have a missing value. statsmodels' "none" means "raise".

    Attributes
    ----------
    model_data : ModelData
        The checked data, with the rows and columns that were left out and why.

    Examples
    --------
    >>> from semiparsim import SingleIndexModel, datasets
    >>> model = SingleIndexModel.from_formula(datasets.RANDHIE_FORMULA, datasets.load_randhie())
    >>> results = model.fit(cov_type="cluster", cov_kwds={"groups": "zper"})
    >>> int(results.nobs)
    20186
    """

    _recipe: Recipe | None = None  # for a formula with a dot, which is read again once clusters are named
    _partitions: Partitions | None = None  # for a Dask DataFrame

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        family: Any = None,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        linear: Any = (),
        smooth: Any = (),
        missing: str = "raise",
        **others: Any,
    ) -> None:
        refuse_habits(type(self), others)
        self.model_data = build.from_arrays(
            endog, exog, build.Options(family, weights, linear, missing, offset, exposure, smooth)
        )
        _warn_of_lost_rows(self.model_data)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        family: Any = None,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        linear: Any = (),
        smooth: Any = (),
        observed: str | None = None,
        subset: Any = None,
        missing: str = "drop",
        eval_env: Any = 0,
        **others: Any,
    ) -> Self:
        """Build the model from a formula.

        Parameters
        ----------
        formula : str
            As in statsmodels, with the caller's functions and variables in reach. Also, ``.`` means all other
            columns that no option names, and backticks quote odd names. ``offset(x)`` adds x to the
            predictor, and ``y ~ x | firm + year`` absorbs fixed effects. ``s(x)``, ``s(x, z)`` and
            ``s(x, by=g)`` are smooth terms. In ``y ~ x + [d ~ z]``, or ``y ~ x | firm | d ~ z``, d is
            endogenous and z is its instrument.
        data : DataFrame or dict
            A pandas, polars or Arrow table, or a dict of columns. Later changes to it do not reach the model.
            A Dask DataFrame is read by partitions, and may be larger than memory.
        family, weights, offset, exposure, linear, smooth
            See `SingleIndexModel`.
        observed : str, optional
            The equation for whether the outcome is seen, such as ``"works ~ age + kids"``, which corrects for
            sample selection. It needs a variable that `formula` lacks. The rows that are not observed need
            only its variables.
        subset : array_like or str, optional
            The rows to use: a boolean mask, the name of a boolean column, or labels of the index.
            Labels also set the order of the rows, and so of an array of weights or groups.
        missing : {"drop", "raise"}
            What to do with rows that have a missing value, also one that a transform produces.
        eval_env : int, dict or patsy.EvalEnvironment
            Where the formula finds other names: so many calls above the caller, or in this namespace.

        Returns
        -------
        SingleIndexModel
        """
        refuse_habits(cls.from_formula, others)
        given = build.Options(family, weights, linear, missing, offset, exposure, smooth, observed)
        if is_lazy(data):
            partitions = Partitions.of(formula, data, chosen_namespace(eval_env), subset, given)
            _warn_of_lost_rows(partitions.data)
            model = cls.from_model_data(partitions.data)
            model._partitions = partitions
            return model
        recipe, model_data = Recipe.first_build(formula, data, chosen_namespace(eval_env), subset, given)
        _warn_of_lost_rows(model_data)
        model = cls.from_model_data(model_data)
        model._recipe = recipe if has_dot(formula) else None
        return model

    @classmethod
    def from_model_data(cls, model_data: ModelData) -> Self:
        """The model of data that are already checked, such as those of a saved fit.

        :meta private:
        """
        model = cls.__new__(cls)
        model.model_data = model_data
        return model

    def fit(
        self,
        *,
        method: str = "refined",
        pilot: str | Pilot = "copula",
        select: bool | None = None,
        link_df: float | None = None,
        monotone: bool | None = None,
        keep: Any = (),
        targets: Any = None,
        normalize: Any = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
        **others: Any,
    ) -> SingleIndexResults:
        """Estimate the coefficients and the link, with standard errors that allow for selection.

        Parameters
        ----------
        method : {"refined", "liu-tao"}
            Pilot, refine and debias; or Liu and Tao's one step, which takes no `family`, `linear` or
            `keep`, and no option for selection or the link.
        pilot : str or Pilot
            "copula", "sir", "monotone", "gaussian", "lasso", "second-order", or an object with a method
            ``estimate(sample)``. See `semiparsim.pilots`.
        select : bool, optional
            True assumes that few columns matter, which narrows the intervals. False never selects. By
            default the errors assume sparsity only with more than 0.75 columns a row.
        link_df : float, optional
            The link's degrees of freedom, with its intercept. With 2 the link is straight, and the fit is
            OLS or the GLM exactly. By default the data choose.
        monotone : bool, optional
            True forces a rising link, and False lets it turn freely. By default it rises unless a turn
            clearly predicts left-out rows better.
        keep : names, terms or positions, optional
            Columns that selection may not drop.
        targets : names, terms or positions, optional
            Columns to debias and report; by default all. A few targets need no p by p matrix.
        normalize : str, optional
            The scale: "outcome" (the default of "refined"), "unit" (that of "liu-tao"), or the name of a
            column whose coefficient is 1.
        cov_type : {"HC3", "HC2", "HC1", "HC0", "nonrobust", "cluster", "HAC", "DK", "bootstrap"}, optional
            The covariance estimator. The default is "HC3"; with correlated random effects, clusters of units.
        cov_kwds : dict, optional
            ``{"groups": ...}`` for "cluster": a column's name, a Series or an array, or two of them.
            ``{"maxlags": ...}`` for "HAC", with the rows in time order. "bootstrap" may have
            ``{"reps": ...}``, 200 by default, and ``{"groups": ...}`` to resample clusters. Driscoll and
            Kraay's "DK" needs ``{"time": ...}``, and may have ``{"maxlags": ...}``.
        random_state : int, Generator or None
            Seeds folds, subsamples and the bootstrap.
        n_jobs : int, optional
            The number of cores, as in joblib. Results do not depend on it.
        progress : bool, optional
            Whether to show a bar. By default, on long work in a terminal or notebook.

        Returns
        -------
        SingleIndexResults
        """
        refuse_habits(self.fit, others)
        check_choice("method", method, options.METHODS)
        asked = options.Asked(
            method,
            pilot,
            select,
            link_df,
            monotone,
            keep,
            targets,
            normalize,
            cov_type,
            cov_kwds,
            random_state,
            Workers(n_jobs, progress),
        )
        if self._partitions is None:
            results = results_of(*self._fitted(asked))
        else:
            results = DaskResults(self, self._partitions.fit(self, asked))
        warn_about(results.model.model_data, results._record)
        results._warn_of_weak_scale()
        return results

    def _fitted(self, asked: options.Asked) -> tuple[Self, FitRecord]:
        """The model that is fitted, which may lose the clusters' column or gain controls; and its record."""
        method, cov_type, cov_kwds = asked.method, asked.cov_type, asked.cov_kwds
        covariance = _covariance(self.model_data, cov_type, cov_kwds)
        if (model := self._without_clusters_in_dot(cov_kwds)) is not self:
            covariance = _covariance(model.model_data, cov_type, cov_kwds)
        data, seed = without_controls(model.model_data), options.read_seed(asked.random_state)
        settings = options.read_settings(
            data, asked.targets, asked.keep, asked.select, asked.link_df, asked.monotone, asked.workers
        )
        reported, scale = settings.targets, options.read_scale(asked.normalize, method, data)
        resampling = options.read_resampling(covariance, cov_kwds, seed)
        inputs = data.inputs(options.family_for(method, data, settings, resampling), covariance)
        options.require_room(inputs, settings)
        if settings.link_df == 2 and not settings.assumes_sparsity(inputs):
            inputs = replace(inputs, covariance=replace(covariance, is_textbook=True))
        if not isinstance(scale, str):
            settings = replace(settings, targets=np.append(reported, scale))
        groups = covariance.groups[0] if covariance.groups else None
        order = inputs.order if data.nobs >= LONG_ROWS else None
        sample = replace(data.pilot_sample(), groups=groups, rng=np.random.default_rng(seed), order=order)
        run = _run_pilot(asked.pilot, data, sample, as_start=method == "refined", workers=settings.workers)
        del sample  # with fixed effects it is a copy of the columns
        stages = None
        if data.stages is not None:
            first = (
                _covariance(data.stages.first[0], cov_type, cov_kwds) if data.stages.is_selection else None
            )
            data, fit, stages = fit_in_stages(data, inputs, first, run.direction, settings, resampling)
            named = cluster_columns(cov_kwds, data.observed.table)
            stages = replace(
                stages, first=[replace(each, seed=seed, cluster_columns=named) for each in stages.first]
            )
            recipe, model = model._recipe, self.from_model_data(data)
            model._recipe = recipe
        elif method == "refined":
            long = fit_long(inputs, run.direction, settings)
            fit = long or fit_refined(inputs, run.direction, settings, resampling)
        else:
            from semiparsim.fitting.liu_tao import fit_liu_tao

            fit = fit_liu_tao(inputs, run.direction)
        return model, FitRecord(
            without_void_errors(fit, data, covariance),
            method,
            scale,
            covariance=CovarianceSetting.of(covariance),
            targets=reported,
            pilot_name=run.name,
            pilot_direction=np.pad(run.direction, (0, len(data.regressors.controls))),
            screened_to=run.screened_to,
            seed=seed,
            cluster_columns=cluster_columns(cov_kwds, data.observed.table),
            stages=stages,
        )

    def fit_pilot(
        self,
        pilot: str | Pilot = "copula",
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> PilotResults:
        """Stop after the pilot: a direction of unit length, without standard errors.

        Parameters
        ----------
        pilot, random_state, n_jobs, progress
            See `fit`.

        Returns
        -------
        PilotResults
        """
        if self.model_data.stages is not None:
            raise ValueError("A pilot knows nothing of instruments or observed=. Use fit().")
        if self._partitions is not None:
            refuse("fit_pilot")
        sample = replace(
            self.model_data.pilot_sample(), rng=np.random.default_rng(options.read_seed(random_state))
        )
        run = _run_pilot(pilot, self.model_data, sample, as_start=False, workers=Workers(n_jobs, progress))
        warn_about(self.model_data)
        return PilotResults(self, run)

    def predict(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not available, as the link is estimated too. Use `SingleIndexResults.predict`."""
        raise NotImplementedError("Predictions need the fitted link: call model.fit().predict(new_rows).")

    def without_rows(self) -> Self:
        """A copy that holds no row of the data. It cannot be fitted, but its results still predict."""
        return self.from_model_data(self.model_data.without_rows())

    @property
    def endog(self) -> FloatArray | None:
        """The outcome on the fitted rows; an ordered one's codes 0, 1, ..."""
        if not self.model_data.has_rows:
            return None
        endog, levels = self.model_data.sample.endog, self.model_data.outcome.levels
        return np.rint(endog * (len(levels) - 1)) if levels else endog

    @property
    def exog(self) -> FloatArray | None:
        """The design on the fitted rows, with a column for each of `exog_names`."""
        return self.model_data.observed.exog if self.model_data.has_rows else None

    @property
    def weights(self) -> FloatArray | None:
        """The sampling weights of the fitted rows, scaled to a mean of 1."""
        return self.model_data.sample.weights if self.model_data.has_rows else None

    @property
    def family(self) -> Any:
        """The outcome's statsmodels family: the one given, or the default for this outcome."""
        return statsmodels_family(self.model_data.outcome.family)

    @property
    def endog_names(self) -> str:
        """The outcome's name."""
        return self.model_data.outcome.name

    @property
    def exog_names(self) -> list[str]:
        """The columns' names: those of OLS, less the intercept."""
        return list(self.model_data.names)

    @property
    def formula(self) -> str | None:
        """The formula, if the model came from one."""
        return self.model_data.regressors.formula

    @property
    def k_constant(self) -> int:
        """0: the link absorbs the intercept."""
        return 0

    @functools.cached_property
    def data(self) -> Any:
        """statsmodels' own record of the data and labels, for the tools that read it."""
        return self.model_data.for_statsmodels()

    def __getstate__(self) -> dict[str, Any]:
        return {"model_data": self.model_data, "_recipe": self._recipe}

    def _without_clusters_in_dot(self, cov_kwds: Mapping[str, Any] | None) -> Self:
        """A cluster's label is no regressor, but the dot was read before the clusters were known."""
        design, seen = self.model_data.regressors.design, self.model_data.observed
        if not isinstance(design, FormulaDesign) or not has_dot(self.formula or ""):
            return self
        if not (names := cluster_columns(cov_kwds, seen.table) & design.variables - seen.option_columns):
            return self
        if self._recipe is None:
            raise ValueError(
                f"To cluster by {listing(names)}, the dot in the formula must be read again without it, and "
                "a saved fit holds too little for that. Build the model again from the data."
            )
        model = self.from_model_data(self._recipe.without(names | seen.option_columns))
        model._recipe = self._recipe
        return model


def _covariance(data: ModelData, cov_type: str | None, cov_kwds: Mapping[str, Any] | None) -> Covariance:
    if cov_type is None and not cov_kwds and (units := data.observed.random_units) is not None:
        cov_type, cov_kwds = "cluster", {"groups": units}
    return read_covariance("HC3" if cov_type is None else cov_type, cov_kwds, data.observed.table)


def _warn_of_lost_rows(data: ModelData) -> None:
    if data.counts.is_mostly_missing:
        message = f"Most rows were dropped, and {data.nobs:,} are left: {data.counts.causes}."
        warnings.warn(message, MissingDataWarning, stacklevel=3)


def _run_pilot(
    pilot: str | Pilot, data: ModelData, sample: Sample, *, as_start: bool, workers: Workers
) -> PilotRun:
    """Run the pilot on the columns inside the link. Its direction is zero on the others."""
    inside = ~np.isin(data.estimable, data.regressors.linear)
    seen = data.estimable[inside]
    bound = options.bind_pilot(pilot, data, seen)
    try:
        run = run_pilot(
            bound, sample if inside.all() else sample.take_columns(inside), as_start=as_start, workers=workers
        )
    except ColumnError as error:
        raise error.named([data.names[column] for column in seen]) from None
    direction = np.zeros(len(data.names))
    direction[seen] = run.direction
    return replace(run, direction=direction)
