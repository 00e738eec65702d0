"""Each pilot under each method, and why the published one-step intervals undercover."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.comparison import run_study
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.pilots import Fixed, KnownScore
from semiparsim.pilots.registry import NAMED
from semiparsim.simulate import Answer, Design, Draw, Intervals, SingleIndex

COMPARED = ("I-t5-five-50", "II-ar-five-200")
SHAPES = ((500, 200), (500, 25), (2000, 25), (8000, 25))
COVERAGE = {"coverage_nonzero": "coverage, non-zero", "coverage_zero": "coverage, zero"}


def means(design: Design, estimators: dict[Any, Callable[[Draw], Any]], options: Namespace) -> pd.DataFrame:
    """Each estimator's mean measures."""
    runs = run_study(design, estimators, options).groupby("estimator", sort=False)
    return runs.mean(numeric_only=True)


def compare_pilots(options: Namespace) -> None:
    tables = {}
    for name in COMPARED:
        design = Design.from_name(name)
        pilots: dict[str, Any] = {pilot: pilot for pilot in NAMED}
        pilots["true score"] = KnownScore(design.distribution.score)
        for method in ("refined", "liu-tao"):
            fits = {
                label: SingleIndex(method=method, pilot=pilot, normalize="unit")
                for label, pilot in pilots.items()
            }
            tables[name, method] = means(design, fits, options)
    columns = {
        "l2_error": "l2 error",
        **COVERAGE,
        "width_zero": "width, zero",
        "width_nonzero": "width, non-zero",
    }
    table = pd.concat(tables, names=["design", "method", "pilot"])[list(columns)]
    note = (
        f"{options.replications} replications at n = 500, with 95% intervals on the unit-length scale. "
        "The error is that of `sparse_params`, which under liu-tao is the pilot."
    )
    write_table(table.rename(columns=columns).reset_index(), options.out, "pilots", note=note)


def one_step_from_refined(data: Draw) -> Answer:
    model = SingleIndexModel(data.endog, data.exog)
    start = model.fit(targets=[0]).sparse_params
    return Answer(
        start, coefficients=Intervals.of(model.fit(method="liu-tao", pilot=Fixed(start))), scale="unit"
    )


def trimming_factor(design: Design) -> float:
    """The design's outcome scale over that of liu-tao, which trims no rows."""
    data, truth = replace(design, n=1_000_000, p=10).draw(0), design.truth
    return np.linalg.norm(truth.outcome) * (data.exog @ truth.unit[:10]).std() / data.mean.std()


def one_step_on_outcome_scale(start: Fixed, factor: float, data: Draw) -> Answer:
    results = SingleIndexModel(data.endog, data.exog).fit(method="liu-tao", pilot=start, normalize="outcome")
    return Answer(results.sparse_params, coefficients=Intervals(factor * results.conf_int(), results.pvalues))


def diagnose_one_step(options: Namespace) -> None:
    tables, one_step = {}, partial(SingleIndex, method="liu-tao")
    for link, covariates in (("I", "normal"), ("II", "ar")):
        for n, p in SHAPES:
            design = Design(link, covariates, p=p, n=n)
            truth = Fixed(design.truth.unit)
            starts: dict[str, Callable[[Draw], Answer]] = {
                "copula": one_step(),
                "default fit": one_step_from_refined,
                "truth": one_step(pilot=truth),
                "truth, outcome scale": partial(one_step_on_outcome_scale, truth, trimming_factor(design)),
            }
            found = means(design, starts, options)
            tables[f"{link}-{covariates}", n, p] = {
                "copula's l2 error": found.l2_error["copula"],
                **{f"from {start}": value for start, value in found.coverage_nonzero.items()},
                "zeros, from copula": found.coverage_zero["copula"],
            }
    table = pd.DataFrame(tables).T.rename_axis(["design", "n", "p"]).reset_index()
    note = (
        "How often the one-step 95% intervals cover the five non-zero coefficients, by the start; "
        f"the last column is for the zero coefficients. {options.replications} replications."
    )
    write_table(table, options.out, "one_step", note=note)


def main() -> None:
    tables = {"pilots": compare_pilots, "one_step": diagnose_one_step}
    parser = make_parser(__doc__, replications=100)
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    for name, write in tables.items():
        if options.only in (None, name):
            write(options)


if __name__ == "__main__":
    main()
