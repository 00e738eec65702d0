"""Liu and Tao's figure 1 with the default method added, and the threshold paths of their appendix D."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.comparison import run_study
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim._typing import FloatArray
from semiparsim.pilots import CopulaScore, KnownScore
from semiparsim.pilots.thresholds import threshold
from semiparsim.simulate import Covariates, Design, Draw

MODELS = ("I", "II")
COVARIATES = {"normal": "independent normal", "t5": "independent t(5)", "ar": "correlated normal"}
SIZES = (25, 50, 100, 200)


class AverageDerivatives:
    """The paper's two estimators. The lasso is the adaptive one's first stage, so one run gives both."""

    def __init__(self) -> None:
        self._data: Draw | None = None

    def lasso(self, data: Draw) -> FloatArray:
        path = self._details(data).first_stage
        return path.coefficients[path.best] / data.exog.std(axis=0)

    def adaptive(self, data: Draw) -> FloatArray:
        return self._details(data).direction

    def _details(self, data: Draw) -> Any:
        if data is not self._data:
            pilot = SingleIndexModel(data.endog, data.exog).fit_pilot(CopulaScore("adaptive"))
            self._data, self._latest = data, pilot.details
        return self._latest


def rule_of_thumb(data: Draw) -> float:
    n, p = data.exog.shape
    return 4 * np.sqrt(np.log(p) / n)


def oracle(covariates: Covariates, share: float, data: Draw) -> FloatArray:
    """The average derivative with the true score, shrunk by `share` of the paper's penalty."""
    pilot = KnownScore(covariates.score, threshold=share * rule_of_thumb(data))
    return SingleIndexModel(data.endog, data.exog).fit_pilot(pilot).params


def uncentred_oracle(covariates: Covariates, data: Draw) -> FloatArray:
    """The same with the outcome as it comes, which is how the paper prints it."""
    return threshold(
        -data.endog @ covariates.score(data.exog) / len(data.endog), rule_of_thumb(data), "lasso"
    )


def default_method(data: Draw) -> FloatArray:
    return SingleIndexModel(data.endog, data.exog).fit(targets=[0]).sparse_params


def estimators(covariates: Covariates) -> dict[str, Callable[[Draw], FloatArray]]:
    published = AverageDerivatives()
    return {
        "AD-Lasso": published.lasso,
        "AD-AdapLasso": published.adaptive,
        "OracleScore": partial(oracle, covariates, 0.0),
        "OracleScore-Lasso": partial(oracle, covariates, 1.0),
        "OracleScore-Lasso, y not centred": partial(uncentred_oracle, covariates),
        "default method": default_method,
    }


def study(options: Namespace) -> pd.DataFrame:
    """The l2 error of each estimator on each data set."""
    parts = []
    for kind in COVARIATES:
        designs = {f"{model}-{kind}-five-{p}": (model, p) for model in MODELS for p in SIZES}
        chosen = estimators(Design(covariates=kind).distribution)
        runs = run_study(list(designs), chosen, options)
        runs["model"], runs["p"] = zip(*runs.design.map(designs), strict=True)
        parts.append(runs.assign(covariates=kind))
    return pd.concat(parts)


def draw_errors(errors: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    axes = figure.subplots(len(MODELS), len(COVARIATES), sharex=True, sharey=True)
    for row, model in zip(axes, MODELS, strict=True):
        for ax, (kind, title) in zip(row, COVARIATES.items(), strict=True):
            panel = errors.xs((model, kind))
            for name, marker in zip(panel.columns, "os^vxD", strict=True):
                ax.plot(panel[name], marker=marker, markersize=4, label=name)
            ax.set(title=f"Model {model}, {title}", xscale="log", yscale="log")
            ax.set_xticks(SIZES, map(str, SIZES))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
            ax.grid(axis="y", which="both", alpha=0.25)
    figure.supylabel("Mean l2 error")
    for ax in axes[-1]:
        ax.set_xlabel("Columns p")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=100)


def draw_paths(seed: int, path: Path) -> None:
    """Appendix D: selection and error along the threshold, on one data set."""
    design = Design("I", p=50)
    data, truth = design.draw(seed), design.truth.unit
    model = SingleIndexModel(data.endog, data.exog)
    pilot = CopulaScore("adaptive", lam=np.geomspace(1e-5, 0.2, 60), first_lam=np.geomspace(1e-3, 0.4, 60))
    details = model.fit_pilot(pilot).details
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.subplots(2, 2, sharex="row", sharey="col")
    for (rates, errors), levels in zip(axes, (details.first_stage, details.path), strict=True):
        slopes = levels.coefficients / data.exog.std(axis=0)
        length = np.linalg.norm(slopes, axis=1, keepdims=True)
        rates.plot(levels.levels, (slopes[:, truth != 0] != 0).mean(axis=1), label="true positives")
        rates.plot(levels.levels, (slopes[:, truth == 0] != 0).mean(axis=1), label="false positives")
        errors.plot(levels.levels, np.linalg.norm(slopes / np.where(length, length, np.nan) - truth, axis=1))
        for ax, name in ((rates, "Rate"), (errors, "l2 error")):
            ax.axvline(levels.level, color="0.3", linestyle=":", label="cross-validated")
            ax.set(xscale="log", xlabel=f"Threshold ({levels.rule})", ylabel=name)
    axes[0, 0].legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    options = make_parser(__doc__, replications=200).parse_args()
    runs = study(options)
    cells = runs.groupby(["model", "covariates", "p", "estimator"], sort=False).l2_error
    errors = cells.mean().unstack()[runs.estimator.unique()].sort_index()
    note = (
        f"Mean l2 error of the unit-length direction over {options.replications} replications, at n = 500. "
        f"No standard error exceeds {(cells.sem() / cells.mean()).max():.0%} of its mean."
    )
    ends = errors.reset_index().query("p in (25, 200)")
    write_table(ends, options.out, "paper_figure", note=note)
    draw_errors(errors, options.out / "paper_figure.png")
    draw_paths(options.seed, options.out / "paper_paths.png")


if __name__ == "__main__":
    main()
