"""Coverage, false discoveries, interval width and error on a grid of hard designs."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.comparison import compare, ratio
from benchmarks.report import make_parser, write_table
from semiparsim.simulate import Design

_LINKS = """
    linear-ar-five-100 tanh-cs-five-100 cubic-normal-five-50 square-ar-five-100 abs-ar-five-50
    kink-ar-five-100 flat-normal-five-50 noise-ar-five-100 noise-dummies-five-20-n200-t3
"""
_COVARIATES = """
    I-t5-five-100 II-skew-five-100 tanh-lognormal-five-50 II-heavy-five-50 cubic-heavy-five-50
    II-dummies-five-50 kink-rare-five-50 II-ar9-five-100 tanh-ar8-five-100 II-cs9-five-50
    tanh-lognormal-five-200 exp-normal-five-10
"""
_COEFFICIENTS = """
    II-ar-decay-100 tanh-ar-decay-200 II-normal-weak-100 linear-ar-weak-100 II-ar-ten-100
    II-ar-dense-15 tanh-normal-dense-20
"""
_ERRORS = """
    hetero-ar-five-100 tanh-normal-five-50-hetero II-ar-five-100-t3 kink-skew-five-50-lognormal
    noise-ar-five-50-lognormal spend-ar-five-200
"""
_FAMILIES = """
    binary-ar-five-100 binary-dummy-five-10-n1000 linear-normal-five-20-binary count-ar-five-100
    count-skew-five-20 tanh-ar-five-50-gamma tanh-normal-five-20-n1000-spending
"""
_SIZES = """
    II-normal-five-2-n100 tanh-ar-five-5-n100 I-skew-five-20-n100 II-ar-five-200-n100 kink-ar-five-300-n200
    II-t5-five-10-n5000 tanh-dummy-five-50-n5000 II-ar-five-1000 tanh-normal-five-2000
"""
DESIGNS = (_LINKS + _COVARIATES + _COEFFICIENTS + _ERRORS + _FAMILIES + _SIZES).split()


def summarize(name: str, options: Namespace) -> dict[str, object]:
    design = Design.from_name(name)
    runs = compare(design, options)
    default = runs.loc["default"]
    row = {
        "non-zero": default.coverage_nonzero.mean(),
        "zero": default.coverage_zero.mean(),
        "FDR": default.fdp.mean(),
        "width / told": ratio(runs, "width_largest", "told"),
        "l2 / lasso": ratio(runs, "l2_error", "lasso"),
        "MSE / lasso": ratio(runs, "prediction_error", "lasso"),
    }
    return {"design": name, **row}


def draw(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.19 * len(table)), layout="constrained")
    coverage, discoveries, errors = figure.subplots(1, 3, sharey=True, width_ratios=(3, 2, 3))
    panels = [
        (coverage, ("non-zero", "zero"), "Coverage of 95% intervals", 0.95),
        (discoveries, ("FDR",), "False discovery rate", 0.1),
        (errors, ("l2 / lasso", "MSE / lasso"), "Error over the lasso's", 1),
    ]
    for ax, columns, title, reference in panels:
        for column, marker in zip(columns, "ox", strict=False):
            ax.plot(table[column], table.design, marker, markersize=4, label=column)
        ax.axvline(reference, color="0.3", linewidth=0.8)
        ax.set_xlabel(title)
        ax.grid(axis="y", alpha=0.25)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    coverage.set_ylim(len(table), -1)
    coverage.tick_params(axis="y", labelsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = make_parser(__doc__, replications=200)
    parser.add_argument("--designs", nargs="+", default=DESIGNS)
    options = parser.parse_args()
    table = pd.DataFrame([summarize(name, options) for name in options.designs])
    write_table(
        table, options.out, "calibration", note=f"{options.replications} replications of each design."
    )
    draw(table, options.out / "calibration.png")


if __name__ == "__main__":
    main()
