"""The entries of a saved model and of its fit. The keys are the file format; see docs/format.md."""

from dataclasses import replace
from typing import Any

import numpy as np

from semiparsim.data.counts import RowCounts
from semiparsim.data.model_data import ModelData, Observations
from semiparsim.data.offsets import Offsets
from semiparsim.data.outcome import Outcome
from semiparsim.data.panel import FixedEffect
from semiparsim.data.regressors import Regressors
from semiparsim.fitting.controls import Controls
from semiparsim.fitting.fit import Diagnostics, Fit
from semiparsim.fitting.inputs import MeanFunction, Settings
from semiparsim.fitting.state import Optimum, Resampling, RowState
from semiparsim.formula.coding import Block
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.formula.environment import Environment
from semiparsim.formula.expression import Expression
from semiparsim.formula.syntax import Factor
from semiparsim.frames.convert import read_only
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.identification.aliasing import Combination, find_discrete
from semiparsim.identification.design import Identification
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.identification.separation import Separation
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate
from semiparsim.losses.family import Family
from semiparsim.losses.ordered import Ordered
from semiparsim.sample import Sample
from semiparsim.saving.sections import Coding, Section, by_key, each
from semiparsim.saving.transforms import read_transform, write_transform
from semiparsim.stats.absorption import Factors
from semiparsim.stats.spline import Spline
from semiparsim.terms.curves import Curve, Margin, Smooth
from semiparsim.terms.index import Shape

Saved = dict[str, Any]

FACTOR = Section(Factor, "name source is_column")
EXPRESSION = Section(
    Expression,
    "variables summaries code only_for",
    factor=FACTOR,
    functions=Coding(Environment.packed, Environment),
    transforms=by_key(Coding(write_transform, read_transform)),
    fields={"functions": "environment", "transforms": "states"},
)
BLOCK = Section(Block, "term names contrasts", factors=each(FACTOR, tuple))
ARRAY_DESIGN = Section(ArrayDesign, "labels is_named")
FORMULA_DESIGN = Section(
    FormulaDesign,
    "names terms plain",
    blocks=each(
        Coding(
            lambda placed: {"first": placed[0], **BLOCK.write(placed[1])},
            lambda saved: (saved["first"], BLOCK.read(saved)),
        )
    ),
    unsaved="expressions levels",
)


def _write_design(design: ArrayDesign | FormulaDesign) -> Saved:
    if isinstance(design, ArrayDesign):
        return ARRAY_DESIGN.write(design)
    factors = [
        EXPRESSION.write(expression) | {"levels": design.levels.get(factor)}
        for factor, expression in design.expressions.items()
    ]
    return FORMULA_DESIGN.write(design) | {"factors": factors}


def _read_design(saved: Saved) -> ArrayDesign | FormulaDesign:
    if "factors" not in saved:
        return ARRAY_DESIGN.read(saved)
    factors = {FACTOR.read(entry["factor"]): entry for entry in saved["factors"]}
    return FORMULA_DESIGN.read(
        saved,
        expressions={factor: EXPRESSION.read(entry) for factor, entry in factors.items()},
        levels={factor: entry["levels"] for factor, entry in factors.items() if entry["levels"] is not None},
    )


DESIGN = Coding(_write_design, _read_design)
PLAIN_FAMILY = Section(Family, "name link power")
ORDERED = Section(Ordered, "name link power thresholds is_observed")
FAMILY = Coding(
    lambda family: (ORDERED if isinstance(family, Ordered) else PLAIN_FAMILY).write(family),
    lambda saved: (ORDERED if "thresholds" in saved else PLAIN_FAMILY).read(saved),
)
REASONS = by_key(Section(Reason, "words", cause=Coding(lambda cause: cause.value, Cause)))
COMBINATION = Section(Combination, "parents weights")
SMOOTH = Section(Smooth, "columns line by pattern")
CURVE = Section(Curve, "", term=SMOOTH, margins=each(Section(Margin, "column knots limits values")))
MODEL = Section(
    ModelData,
    "labelled",
    outcome=Section(Outcome, "name event is_family_given levels", family=FAMILY),
    regressors=Section(
        Regressors, "formula linear chooses_smooths hidden controls", design=DESIGN, smooths=each(SMOOTH)
    ),
    identification=Section(
        Identification,
        "estimable may_separate",
        reasons=REASONS,
        combinations=by_key(COMBINATION),
        separations=each(Section(Separation, "columns weights zero_below one_above")),
    ),
    counts=Section(RowCounts, "nobs weighted dropped gaps"),
    offsets=Section(Offsets, "labels columns", design=DESIGN),
    fixed_effects=each(
        Section(FixedEffect, "name levels is_fitted certain means columns", expressions=each(EXPRESSION))
    ),
    unsaved="observations stages",
)
TABLE = Section(
    Table, "frame extras is_trimmed", rows=Section(Rows, "index total kept chosen"), unsaved="positions"
)
SAMPLE = Section(Sample, "endog weights", unsaved="exog groups discrete rng order")
ROWS = Section(
    Observations,
    "option_columns offsets random_units first_rows",
    factors=Section(Factors, "codes sizes"),
    variables=Coding(
        TABLE.write, lambda saved: TABLE.read(saved, positions=Table.of(saved["frame"]).positions)
    ),
    fields={"variables": "table"},
    unsaved="sample exog",
)

ESTIMATE = Section(Estimate, "values root df")
MEAN = Section(
    MeanFunction,
    "coefficients center linear offset_center effects reach levels_off",
    curves=each(
        Coding(
            lambda fitted: CURVE.write(fitted[0]) | {"coefficients": fitted[1], "mean": fitted[2]},
            lambda saved: (CURVE.read(saved), saved["coefficients"], saved["mean"]),
        )
    ),
    controls=Section(Controls, "columns values shares"),
    link=Section(Spline, "knots values curvatures unit"),
    family=FAMILY,
    fields={"link": "spline"},
)
COVARIANCE = Section(Covariance, "kind groups maxlags is_textbook")
OPTIMUM = Section(Optimum, "columns levels", mean=MEAN, shape=Section(Shape, "df monotone ridge"))
LOCAL = Section(
    RowState,
    "",
    settings=Section(
        Settings, "targets keep select link_df monotone", unsaved="workers smooths chooses_smooths"
    ),
    optimum=OPTIMUM,
    resampling=Section(Resampling, "draws seed"),
    unsaved="inputs",
)
FIT = Section(
    Fit,
    "columns unit_columns unit_sign",
    estimate=ESTIMATE,
    mean=MEAN,
    diagnostics=Section(
        Diagnostics,
        "start converged used_selection assumes_sparsity found_signal link_df absorbed_df rsquared_within "
        "rsquared deviance",
    ),
    reasons=REASONS,
    unsaved="state may_rest_on_one",
)


def write_model(data: ModelData) -> Saved:
    """The entries "model" and "rows". A column of the design that is also a variable is saved once."""
    if (seen := data.observations) is None:
        return {"model": MODEL.write(data)}
    numeric = seen.table.numeric_names()
    places = np.array([j for j, name in enumerate(data.names) if name in numeric], dtype=np.intp)
    is_variable = np.zeros(len(data.names), dtype=bool)
    for among, block in seen.table.numeric_blocks([data.names[j] for j in places]):
        is_variable[places[among]] = (block == seen.exog[:, places[among]]).all(axis=0)
    design = {"exog": seen.exog[:, ~is_variable] if is_variable.any() else seen.exog}
    rows = ROWS.write(seen) | SAMPLE.write(seen.sample) | design | {"as_given": np.flatnonzero(is_variable)}
    return {"model": MODEL.write(data), "rows": rows}


def read_model(saved: Saved) -> ModelData:
    """The inverse of `write_model`."""
    data = MODEL.read(saved["model"], observations=None)
    if (rows := saved.get("rows")) is None:
        return data
    seen, exog = ROWS.read(rows, sample=None, exog=None), rows["exog"]
    if len(places := rows["as_given"]):
        exog = np.empty((len(exog), len(data.names)), order="F")
        exog[:, np.delete(np.arange(len(data.names)), places)] = rows["exog"]
        for among, block in seen.table.numeric_blocks([data.names[j] for j in places]):
            exog[:, places[among]] = block
    exog = read_only(exog)
    fitted = read_only(exog[:, data.estimable]) if len(data.estimable) < len(data.names) else exog
    discrete, rng = read_only(find_discrete(fitted)), np.random.default_rng(0)
    sample = SAMPLE.read(rows, exog=fitted, groups=None, discrete=discrete, rng=rng)
    return replace(data, observations=replace(seen, sample=sample, exog=exog))


def write_fit(fit: Fit) -> Saved:
    """The entries "fit" and "local"."""
    if fit.state is None:
        return {"fit": FIT.write(fit)}
    local = LOCAL.write(fit.state) | {"covariance": COVARIANCE.write(fit.state.inputs.covariance)}
    return {"fit": FIT.write(fit), "local": local}


def read_fit(saved: Saved, data: ModelData) -> Fit:
    """The inverse of `write_fit`, for a fit to `data`."""
    fit = FIT.read(saved["fit"], state=None)
    if (local := saved.get("local")) is None:
        return fit
    inputs = data.inputs(fit.mean.family, COVARIANCE.read(local["covariance"]))
    inputs = inputs.with_curves([curve for curve, _, _ in fit.mean.curves])
    return replace(fit, state=LOCAL.read(local, inputs=inputs))
