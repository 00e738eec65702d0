"""Out-of-sample R-squared on real regressions, beside the GLM, mgcv, boosted trees and interpret's EBM."""

import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from statsmodels.genmod.families import Gaussian

from benchmarks.public_data import FURTHER, POPULATIONS, SMALLER, Regression
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel

MOST_ROWS, FEW_ROWS, REPEATS = 5000, 500, 4
Fitter = Callable[[np.ndarray, np.ndarray, Any], Any]


def boosted_machine(x: np.ndarray, y: np.ndarray, family: Any) -> Any:
    from interpret.glassbox import ExplainableBoostingRegressor

    return ExplainableBoostingRegressor(outer_bags=2, n_jobs=1).fit(x, y)


FITTERS: dict[str, Fitter] = {
    "GLM": lambda x, y, family: SingleIndexModel(y, x, family=family).fit(link_df=2),
    "default": lambda x, y, family: SingleIndexModel(y, x, family=family).fit(),
    "smooth=True": lambda x, y, family: SingleIndexModel(y, x, family=family, smooth=True).fit(),
    "trees": lambda x, y, _: HistGradientBoostingRegressor(
        learning_rate=0.07, max_leaf_nodes=12, random_state=0
    ).fit(x, y),
    **({"EBM": boosted_machine} if find_spec("interpret") else {}),
}

_BAM = """
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE); data <- read.csv(arguments[1]); predicted <- numeric(nrow(data)); seconds <- 0
for (fold in unique(data$fold)) {
  train <- data[data$fold != fold, ]
  counts <- sapply(train[grep("^x", names(train))], function(x) length(unique(x)))
  terms <- ifelse(counts > 9, sprintf("s(%s, bs = 'cr')", names(counts)), names(counts))[counts > 1]
  seconds <- seconds + system.time(
    fit <- bam(reformulate(terms, "y"), data = train, family = arguments[2], discrete = any(counts > 9)))[1]
  predicted[data$fold == fold] <- predict(fit, data[data$fold == fold, ], type = "response")
}
cat(seconds, predicted)
"""


def mgcv(x: np.ndarray, y: np.ndarray, family: Any) -> tuple[float, np.ndarray]:
    """The seconds and the predictions of R's bam, with a curve for each column of ten values or more."""
    folds = np.concatenate([np.full(len(test), k) for k, (_, test) in enumerate(KFold(5).split(x))])
    name = "binomial" if len(np.unique(y)) == 2 else type(family or Gaussian()).__name__.lower()
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(x).add_prefix("x").assign(y=y, fold=folds).to_csv(f"{folder}/rows.csv", index=False)
        Path(folder, "bam.R").write_text(_BAM)
        done = subprocess.run(["Rscript", "bam.R", "rows.csv", name], cwd=folder, capture_output=True)
    values = np.array(done.stdout.split() or [np.nan] * (1 + len(y)), dtype=float)
    return values[0], values[1:]


def scores(regression: Regression, fitters: list[str], seed: int) -> dict[str, float]:
    """R-squared over five folds, and the seconds for a fit. Squares are left out of the formula."""
    formula = " + ".join(term for term in regression.formula.split(" + ") if "**2" not in term)
    model = SingleIndexModel.from_formula(formula, regression.data(), family=regression.family)
    rows = np.random.default_rng(seed).permutation(len(model.endog))[:MOST_ROWS]
    x, y, found = model.exog[rows], model.endog[rows], {}
    for name in fitters:
        if name == "mgcv":
            seconds, predicted = mgcv(x, y, regression.family)
            found |= {name: 1 - np.mean((y - predicted) ** 2) / y.var(), "mgcv, s": seconds / 5}
            continue
        predicted, start = np.empty(len(y)), time.process_time()
        for train, test in KFold(5).split(x):
            predicted[test] = FITTERS[name](x[train], y[train], regression.family).predict(x[test])
        found |= {name: r2_score(y, predicted), f"{name}, s": (time.process_time() - start) / 5}
    return found


def mean_scores(regression: Regression, fitters: list[str]) -> pd.Series:
    """On small data, one split into folds decides too much."""
    seeds = range(REPEATS if len(regression.data()) < FEW_ROWS else 1)
    return pd.DataFrame([scores(regression, fitters, seed) for seed in seeds]).mean()


def main() -> None:
    regressions = POPULATIONS | SMALLER | FURTHER
    parser = make_parser(__doc__)
    parser.add_argument("--data", nargs="+", default=list(regressions))
    parser.add_argument("--fitters", nargs="+", default=[*FITTERS, *["mgcv"] * bool(shutil.which("Rscript"))])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    SingleIndexModel(np.arange(99.0) % 7, np.random.default_rng(0).normal(size=(99, 30))).fit()  # compiles
    table = pd.DataFrame({name: mean_scores(regressions[name], options.fitters) for name in options.data}).T
    seconds = table.filter(like=", s").median().set_axis(options.fitters)
    table = table[options.fitters]
    table.loc["mean"], table.loc["median"], table.loc["median seconds"] = (
        table.mean(),
        table.median(),
        seconds,
    )
    note = f"Five folds of at most {MOST_ROWS:,} rows, on one core; {REPEATS} splits below {FEW_ROWS} rows."
    packages = ["scikit-learn"] + ["interpret-core"] * ("EBM" in options.fitters)
    write_table(table.reset_index(names="data"), options.out, "prediction", note=note, packages=packages)


if __name__ == "__main__":
    main()
