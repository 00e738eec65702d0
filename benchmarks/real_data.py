"""On real data: error out of sample against OLS and the lasso, and resampled spread against our errors."""

import warnings
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel, SingleIndexResults, datasets
from semiparsim.exceptions import SemiparsimWarning
from semiparsim.parallel import Workers
from semiparsim.simulate import Draw, cross_validated_lasso

_FOLDS = 10
_MOST_TARGETS = 50
_JUMP = 4  # standard errors


@dataclass(frozen=True)
class Case:
    file: str
    formula: str
    weights: str | None = None
    clusters: str | None = None


CASES = {
    "randhie": Case("randhie.csv.gz", datasets.RANDHIE_FORMULA, clusters="zper"),
    "pension": Case(
        "pension.csv.gz", "net_tfa ~ e401 + (inc + age + educ + fsize + marr + twoearn + db + pira + hown)**2"
    ),
    "cps2012": Case(
        "cps2012.csv.gz",
        "lnw ~ exp1 + exp2 + female * (widowed + divorced + separated + nevermarried"
        " + hsd08 + hsd911 + hsg + cg + ad + mw + so + we + exp1)",
        weights="weight",
    ),
    "growth": Case("growth.csv", "Outcome ~ . - intercept"),
    "eyedata": Case("eyedata.csv", "trim32 ~ ."),
    "riboflavin": Case("riboflavin.csv.gz", "y ~ ."),
}


def load(case: Case, folder: Path) -> Draw:
    """The design's arrays. Rows that have no clusters are each their own."""
    frame = pd.read_csv(folder / case.file)
    model = SingleIndexModel.from_formula(case.formula, frame, weights=case.weights)
    rows = model.model_data.row_labels
    groups = pd.factorize(frame.loc[rows, case.clusters] if case.clusters else rows)[0]
    return Draw(model.endog, model.exog, model.endog, weights=model.weights, groups=groups)


def take(data: Draw, rows: np.ndarray, counts: np.ndarray | float = 1.0) -> Draw:
    groups = np.unique(data.groups[rows], return_inverse=True)[1]
    y = data.endog[rows]
    return Draw(y, data.exog[rows], y, weights=(data.weights * counts)[rows], groups=groups)


def fit(data: Draw, targets: list[int]) -> SingleIndexResults:
    clustered = data.groups.max() + 1 < len(data.groups)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data.groups}} if clustered else {}
    with warnings.catch_warnings(action="ignore", category=SemiparsimWarning):  # a rare dummy may vanish
        return SingleIndexModel(data.endog, data.exog, weights=data.weights).fit(targets=targets, **errors)


def least_squares(data: Draw, exog: np.ndarray) -> np.ndarray:
    if data.exog.shape[1] >= len(data.endog):
        return np.full(len(exog), np.nan)
    solution = sm.WLS(data.endog, sm.add_constant(data.exog, has_constant="add"), data.weights).fit().params
    return solution[0] + exog @ solution[1:]


def held_out_losses(data: Draw, held_out: np.ndarray) -> np.ndarray:
    train, test = take(data, ~held_out), take(data, held_out)
    predictions = [
        fit(train, [0]).predict(test.exog),
        least_squares(train, test.exog),
        cross_validated_lasso(train).predict(test.exog),
        np.full(len(test.endog), np.average(train.endog, weights=train.weights)),
    ]
    return (np.array(predictions) - test.endog) ** 2 @ test.weights


def resampled(shared: tuple[Draw, list[int]], seed: tuple[int, int]) -> np.ndarray:
    """The estimates on a bootstrap resample of the clusters.

    A cluster that is drawn twice enters once with twice the weight. As two rows, it would pass for
    independent evidence, and selection would overfit.
    """
    data, targets = shared
    count = data.groups.max() + 1
    counts = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count))[data.groups]
    return fit(take(data, counts > 0, counts), targets).params


def assess(data: Draw, options: Namespace) -> dict[str, object]:
    (n, p), workers, rng = data.exog.shape, Workers(options.jobs), np.random.default_rng(options.seed)
    repeats = 5 if n < 1000 else 1
    splits = [rng.permutation(data.groups.max() + 1)[data.groups] % _FOLDS for _ in range(repeats)]
    folds = [split == fold for split in splits for fold in range(_FOLDS)]
    ours, ols, lasso, mean = sum(workers.map(held_out_losses, data, folds, label="Folds", prefer="processes"))

    targets = np.sort(rng.permutation(p)[:_MOST_TARGETS]).tolist()
    whole = fit(data, targets)
    seeds = [(options.seed, number) for number in range(options.replications)]
    estimates = workers.map(resampled, (data, targets), seeds, label="Resamples", prefer="processes")
    moves = (np.array(estimates) - whole.params) / whole.bse
    spreads = stats.iqr(moves, axis=0, scale="normal", nan_policy="omit")
    return {
        "n x p": f"{n:,} x {p:,}",
        "R2, ours": 1 - ours / mean,
        "R2, OLS": 1 - ols / mean,
        "R2, lasso": 1 - lasso / mean,
        "MSE / lasso": ours / lasso,
        "spread / error": np.nanmedian(spreads),
        "largest": np.nanmax(spreads),
        "jumps": np.mean(np.abs(moves[np.isfinite(moves)]) > _JUMP),
    }


def main() -> None:
    parser = make_parser(__doc__, replications=100)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds the CSV files")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    rows = [{"data": name} | assess(load(CASES[name], options.data), options) for name in options.cases]
    note = (
        f"R2 and MSE are out of sample, over {_FOLDS} folds, repeated five times on the small sets. "
        f"The spread is the interquartile range over 1.35 of {options.replications} bootstrap resamples; "
        "the table has its median and largest ratio to the reported error, "
        f"over at most {_MOST_TARGETS} coefficients. "
        f"Jumps are the share of resampled estimates more than {_JUMP} errors from the whole sample's."
    )
    write_table(pd.DataFrame(rows), options.out, "real_data", note=note)


if __name__ == "__main__":
    main()
