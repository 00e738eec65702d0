"""Coverage where the model is only an approximation: a real data set is the population.

The fit on all its rows is the truth. Samples are drawn with replacement, and the GLM is judged in the same
way, against its own population value.
"""

import contextlib
import warnings
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.public_data import POPULATIONS, Regression
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers

KINDS = ("coefficients", "effects", "GLM")


class Case(NamedTuple):
    regression: Regression
    rows: int
    noise: int


def intervals(regression: Regression, data: pd.DataFrame, noise: np.ndarray) -> dict[str, Any]:
    """Estimates and limits for the formula's own columns, of each kind, and whether our fit converged."""
    extra = pd.DataFrame(noise, data.index).add_prefix("noise")
    formula = " + ".join([regression.formula, *extra])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = SingleIndexModel.from_formula(formula, data.join(extra), family=regression.family)
        own = [name for name in model.exog_names if name not in extra]
        results = model.fit(targets=own)
        exog = pd.DataFrame(model.exog, columns=model.exog_names).loc[:, lambda x: x.nunique() > 1]
        fits = {"coefficients": results, "effects": results.get_margeff()}
        with contextlib.suppress(np.linalg.LinAlgError):  # the GLM then gives no intervals for this sample
            fits["GLM"] = sm.GLM(model.endog, sm.add_constant(exog), regression.family).fit(cov_type="HC0")
    return {
        kind: fit.conf_int().assign(estimate=fit.params).drop("const", errors="ignore")
        for kind, fit in fits.items()
    } | {"converged": results.converged}


def on_sample(case: Case, seed: tuple[int, ...]) -> dict[str, Any]:
    rng, data = np.random.default_rng(seed), case.regression.data()
    sample = data.iloc[rng.integers(len(data), size=case.rows)].reset_index(drop=True)
    return intervals(case.regression, sample, rng.normal(size=(case.rows, case.noise)))


def summarize(draws: list[pd.DataFrame], truth: pd.Series) -> dict[str, float]:
    """Mean and worst coverage of the intervals given, and the median width over what the spread needs."""
    low, high, estimates = (
        pd.DataFrame([draw[part] for draw in draws]).reset_index(drop=True).reindex(columns=truth.index)
        for part in (0, 1, "estimate")
    )
    given = (high - low).notna()
    coverage = ((low <= truth) & (truth <= high)).sum() / given.sum()
    widths = (high - low).median() / (2 * 1.96 * estimates[given].std())
    return {"mean": coverage.mean(), "worst": coverage.min(), "width": widths.median()}


def study(name: str, options: Namespace) -> list[dict[str, object]]:
    regression, rows = POPULATIONS[name], []
    truths = intervals(regression, regression.data(), np.zeros((len(regression.data()), 0)))
    for case in [Case(regression, size, noise) for size in options.rows for noise in options.noise]:
        seeds = [(options.seed, case.rows, number) for number in range(options.replications)]
        draws = Workers(options.jobs).map(on_sample, case, seeds, label=name, prefer="processes")
        row: dict[str, object] = {"population": name, "rows": case.rows, "noise": case.noise}
        for kind in KINDS:
            found = summarize([draw[kind] for draw in draws if kind in draw], truths[kind].estimate)
            row |= {
                f"{kind}, {key}": value for key, value in found.items() if (kind, key) != ("GLM", "width")
            }
        rows.append(row | {"not converged": sum(not draw["converged"] for draw in draws)})
        print(rows[-1], flush=True)
    return rows


def main() -> None:
    parser = make_parser(__doc__, replications=150)
    parser.add_argument("--populations", nargs="+", default=list(POPULATIONS))
    parser.add_argument("--rows", nargs="+", type=int, default=[600, 3000])
    parser.add_argument("--noise", nargs="+", type=int, default=[0, 100])
    options = parser.parse_args()
    table = pd.DataFrame([row for name in options.populations for row in study(name, options)])
    note = (
        f"Coverage of 95% intervals over {options.replications} samples: the mean of the formula's columns, "
        "and the worst column's. Width is the median ratio to what the estimates' spread needs."
    )
    write_table(table, options.out, "populations", note=note, digits=2)


if __name__ == "__main__":
    main()
