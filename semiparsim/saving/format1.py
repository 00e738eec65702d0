"""From format 1, which release 0.1.0 wrote, to format 2.

Format 1 is that release's graph of objects, read here as dicts of their fields. Its fit numbers columns among
the estimable ones. Whatever it reports is copied; the rest is worked out from the rows, if they were saved.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.data import ModelData
from semiparsim.data.build import MIN_ROWS
from semiparsim.exceptions import SeparationError
from semiparsim.fitting.inputs import Settings
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import standard_problem
from semiparsim.fitting.solver import fit_link, fit_straight, refit
from semiparsim.fitting.state import RowState
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.factors import as_variable, factor_values, take_rows
from semiparsim.formula.mixing import marked_as_mixing, settled
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.identification.design import identify
from semiparsim.saving import schema
from semiparsim.saving.plain import from_plain
from semiparsim.saving.schema import Saved
from semiparsim.saving.transforms import write_transform
from semiparsim.terms.index import RIDGE, Shape

_OLD_TAGS: dict[str, Any] = {
    # A factor is also a key of dicts.
    "record": lambda name, fields: tuple(fields.items()) if name == "Factor" else fields,
    "environment": bytes,
    "generator": dict,
}
# Format 1 has only the words for why a coefficient lacks an error. All others say that it is explained.
_CAUSES = {
    "is measured from": "unanchored",
    "together,": "separates",
    "it differs in only": "lone",
    "the reference level": "leans",
    "its groups": "no overlap",
}


def upgrade(kind: str, plain: Any) -> Saved:
    """The state of one `kind` of results."""
    old = from_plain(plain, _OLD_TAGS)
    if kind == "marginal effects":
        old["table"]["estimate"]["df"] = old["table"]["df"]
        return old
    data, record = old["data"], old["record"]
    model = _model(data)
    report = record | {"pilot_direction": _spread(record["pilot_direction"], model)}
    state = {"model": model, "fit": _fit(record, model), "report": report}
    if (seen := data["observations"]) is None:
        return state
    rows = {"exog": seen["exog"], "as_given": (), "variables": seen["table"]}
    state["rows"] = seen["sample"] | rows
    _complete_model(state, schema.read_model(state))
    if (linearization := record["fit"]["linearization"]) is not None:
        state["local"] = _local(linearization, state, schema.read_model(state))
    return state


def _width(model: Saved) -> int:
    return len(model["identification"]["estimable"]) + len(model["identification"]["combinations"])


def _spread(values: np.ndarray, model: Saved) -> np.ndarray:
    """From one value for each estimable column to one for each column of the design."""
    spread = np.zeros(_width(model), values.dtype)
    spread[model["identification"]["estimable"]] = values
    return spread


def _model(data: Saved) -> Saved:
    causes = {"unanchored": "unanchored", "aliased": "aliased", "separating": "separated"}
    reasons = {j: {"cause": causes[key], "words": words} for key in causes for j, words in data[key].items()}
    constant = {"parents": np.zeros(0, np.intp), "weights": np.zeros(0)}
    return {
        "labelled": data["labelled"],
        "outcome": data | {"name": data["outcome_name"]},
        "regressors": data | {"design": _design(data["design"])},
        "identification": {
            "estimable": data["estimable"],
            "reasons": reasons,
            "combinations": dict.fromkeys([*data["aliased"], *data["separating"]], constant),
            "separations": [
                rule | {"weights": np.full(len(rule["columns"]), float(rule["sign"]))}
                for rule in data["separations"]
            ],
            "may_separate": False,
        },
        "counts": data,
    }


def _design(design: Saved) -> Saved:
    if "expressions" not in design:
        return design
    factors = [
        old
        | {
            "factor": dict(factor),
            "functions": old["environment"],
            "transforms": {slot: write_transform(state) for slot, state in old["states"].items()},
            "levels": design["levels"].get(factor),
        }
        for factor, old in design["expressions"].items()
    ]
    blocks = [
        block | {"first": first, "factors": list(map(dict, block["factors"]))}
        for first, block in design["blocks"]
    ]
    return design | {"factors": factors, "blocks": blocks}


def _fit(record: Saved, model: Saved) -> Saved:
    fit, estimable = record["fit"], model["identification"]["estimable"]
    mean, diagnostics, reasons = fit["mean"], fit["diagnostics"], dict(model["identification"]["reasons"])
    for place, words in diagnostics["unidentified"].items():
        cause = next((cause for start, cause in _CAUSES.items() if words.startswith(start)), "explained")
        reasons[int(estimable[place])] = {"cause": cause, "words": words.removeprefix("it ")}
    is_sparse = record["method"] == "liu-tao" or 10 * len(estimable) > model["counts"]["nobs"]
    by_column = {key: _spread(mean[key], model) for key in ("coefficients", "center", "linear")}
    return {
        "columns": estimable[fit["columns"]],
        "unit_columns": estimable[fit["unit_columns"]],
        "unit_sign": fit["unit_sign"],
        "estimate": fit["estimate"] | {"df": record["covariance"]["df"]},
        "mean": by_column | {"link": mean["spline"], "family": mean["family"]},
        "diagnostics": diagnostics | {"assumes_sparsity": is_sparse},
        "reasons": dict(sorted(reasons.items())),
    }


def _complete_model(state: Saved, data: ModelData) -> None:
    """Add what the aliased columns equal, whether rows are still separated, and which factors mix rows."""
    known, seen = state["model"]["identification"], data.observed
    known["may_separate"] = True
    with suppress(SeparationError):
        found, kept = identify(seen.sample.endog, seen.exog, data.outcome.family, data.names, MIN_ROWS)
        known["may_separate"] = found.may_separate or not kept.all()
        for j in found.combinations.keys() & known["combinations"]:
            known["combinations"][j] = schema.COMBINATION.write(found.combinations[j])
    if isinstance(design := data.regressors.design, FormulaDesign):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the formula's code gave its warnings when it was fitted
            state["rows"]["variables"]["extras"] |= _probe(design, seen.table, seen.exog)
        state["model"]["regressors"]["design"] = schema.DESIGN.write(design)
    if data.counts.weighted:
        names = _unused(data) & seen.table.numeric_names()
        weights = [pd.Series(seen.sample.weights, data.row_labels, name=name) for name in names]
        state["rows"]["option_columns"] = seen.table.columns_behind(weights)


def _probe(design: FormulaDesign, table: Table, exog: np.ndarray) -> dict[str, Any]:
    """Mark the factors that mix rows, and give their fitted values if the saved rows reproduce those."""
    everywhere, expressions = np.ones(len(table), dtype=bool), design.expressions
    for factor, expression in expressions.items():
        with suppress(ValueError):  # a function that cannot be restored must not keep the fit from opening
            if not expression.is_elementwise:
                expressions[factor] = settled(expression, table, factor_values(expression, table), everywhere)
    if not (mixing := [factor for factor, expression in expressions.items() if expression.mixes_rows]):
        return {}
    # The code ran before incomplete rows were dropped.
    whole = replace(table, rows=Rows.of(table.rows.index, table.rows.total), extras={})
    for source, rows in ((whole, table.rows.kept), (table, everywhere)):
        with suppress(ValueError):
            values = {
                factor: take_rows(factor_values(expressions[factor], source), rows) for factor in mixing
            }
            values |= {
                factor: factor_values(each, table)
                for factor, each in expressions.items()
                if factor not in mixing
            }
            if np.allclose(design.matrix(table, values), exog, atol=0):
                expressions |= {factor: marked_as_mixing(expressions[factor], source) for factor in mixing}
                return {factor.name: as_variable(values[factor], table) for factor in mixing}
    return {}


def _unused(data: ModelData) -> set[str]:
    """The columns of the caller's frame that are no regressors. Format 1 does not say what they served."""
    positions = data.observed.table.positions
    return {name for name, place in positions.items() if place >= 0} - data.regressors.variables


def _cluster_columns(data: ModelData, groups: tuple[IntArray, ...]) -> frozenset[str]:
    found = set()
    for name in _unused(data) if groups else ():
        with suppress(TypeError):  # values that cannot be sorted were no clusters
            codes = pd.factorize(data.observed.table[name], sort=True)[0]
            found |= {name for each in groups if np.array_equal(codes, each)}
    return frozenset(found)


def _local(old: Saved, state: Saved, data: ModelData) -> Saved:
    """Fit a link along the old direction, and go on to the optimum on the columns that were selected."""
    fit, covariance = state["fit"], schema.COVARIANCE.read(old["covariance"])
    state["report"]["cluster_columns"] = _cluster_columns(data, covariance.groups)
    inputs = data.inputs(schema.FAMILY.read(old["family"]), covariance)
    is_sparse = fit["diagnostics"]["assumes_sparsity"]
    settings = Settings(state["report"]["targets"], data.estimable[:0], select=is_sparse)
    problem, recoding = standard_problem(inputs, settings)
    direction = recoding.from_user(_spread(old["coefficients"], state["model"]) / recoding.scale)
    direction[problem.outside] = 0
    columns = problem.whole(np.union1d(data.estimable[old["selected"]], np.flatnonzero(direction)))
    smoothness = old["smoothness"]
    shape = Shape(
        df=2 if smoothness["straight"] else None,
        monotone=False,
        ridge=RIDGE * inputs.may_separate,
    )
    base = fit_straight(problem, columns[:0])
    if direction.any():
        base = fit_link(base, direction, replace(shape, ridge=0.0))
    base = refit(base, columns, 1e-3, shape=shape)
    local = LocalFit.of(base, recoding, settings.workers, sparse=is_sparse)
    return schema.LOCAL.write(RowState.of(local, inputs, settings, None)) | {"covariance": old["covariance"]}
