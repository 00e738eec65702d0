"""Coverage, false discoveries, interval width and error on a grid of hard designs."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.comparison import compare, ratio, run_study
from benchmarks.peers import desparsified_lasso
from benchmarks.report import make_parser, write_table
from semiparsim.simulate import Answer, Design, Draw, Intervals, SingleIndex

_LINKS = """
    linear-ar-five-100 tanh-cs-five-100 cubic-normal-five-50 square-ar-five-100 abs-ar-five-50
    kink-ar-five-100 flat-normal-five-50 noise-ar-five-100 noise-dummies-five-20-n200-t3
"""
_COVARIATES = """
    I-t5-five-100 II-skew-five-100 tanh-lognormal-five-50 II-heavy-five-50 cubic-heavy-five-50
    II-dummies-five-50 kink-rare-five-50 II-ar9-five-100 tanh-ar8-five-100 II-cs9-five-50
    tanh-lognormal-five-200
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

LEAST_NONZERO, ZERO_RANGE, MOST_FDR, MOST_ERROR = 0.92, (0.935, 0.975), 0.10, 1.10
_PEER_REPLICATIONS, _PEER_COLUMNS = 6, 200


def debiased_lasso(data: Draw) -> Answer:
    peer = desparsified_lasso(data.exog.copy(), data.endog.copy())
    limits = np.column_stack([peer.confidence_bound_min_, peer.confidence_bound_max_])
    return Answer(peer.importances_, coefficients=Intervals(limits, peer.pvalues_))


def width_against_peer(design: Design, options: Namespace) -> float:
    """Where a linear model's coefficients are on our scale, and the peer is installed and quick."""
    comparable = design.draw().family is None and design.truth.signed and design.p <= _PEER_COLUMNS
    if not comparable or find_spec("hidimstat") is None:
        return np.nan
    estimators = {"default": SingleIndex(), "peer": debiased_lasso}
    runs = run_study(design, estimators, options, _PEER_REPLICATIONS).set_index("estimator")
    return ratio(runs, "width_largest" if design.truth.outcome.any() else "width_zero", "peer")


def summarize(name: str, options: Namespace) -> dict[str, object]:
    design = Design.from_name(name)
    runs = compare(design, options)
    default = runs.loc["default"]
    row = {
        "non-zero": default.coverage_nonzero.mean(),
        "zero": default.coverage_zero.mean(),
        "FDR": default.fdp.mean(),
        "width / told": ratio(runs, "width_largest", "told"),
        "width / hidimstat": width_against_peer(design, options),
        "l2 / lasso": ratio(runs, "l2_error", "lasso"),
        "MSE / lasso": ratio(runs, "prediction_error", "lasso"),
    }
    missed = {
        "non-zero": row["non-zero"] < LEAST_NONZERO,
        "zero": row["zero"] < ZERO_RANGE[0] or row["zero"] > ZERO_RANGE[1],
        "FDR": row["FDR"] > MOST_FDR + 2 * default.fdp.sem(),
        "l2": row["l2 / lasso"] > MOST_ERROR,
        "MSE": row["MSE / lasso"] > MOST_ERROR,
    }
    return {"design": name, **row, "misses": ", ".join(goal for goal in missed if missed[goal])}


def draw(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.19 * len(table)), layout="constrained")
    coverage, discoveries, errors = figure.subplots(1, 3, sharey=True, width_ratios=(3, 2, 3))
    panels = [
        (coverage, ("non-zero", "zero"), "Coverage of 95% intervals", 0.95),
        (discoveries, ("FDR",), "False discovery rate", MOST_FDR),
        (errors, ("l2 / lasso", "MSE / lasso"), "Error over the lasso's", 1),
    ]
    for ax, columns, title, reference in panels:
        for column, marker in zip(columns, "ox", strict=False):
            ax.plot(table[column], table.design, marker, markersize=4, label=column)
        ax.axvline(reference, color="0.3", linewidth=0.8)
        ax.set_xlabel(title)
        ax.grid(axis="y", alpha=0.25)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    coverage.axvline(LEAST_NONZERO, color="0.3", linewidth=0.8, linestyle=":")
    coverage.set_ylim(len(table), -1)
    coverage.tick_params(axis="y", labelsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = make_parser(__doc__, replications=500)
    parser.add_argument("--designs", nargs="+", default=DESIGNS)
    options = parser.parse_args()
    table = pd.DataFrame([summarize(name, options) for name in options.designs])
    note = (
        f"{len(table)} designs, of which {(table.misses == '').sum()} meet every goal; "
        f"{options.replications} replications each, and {_PEER_REPLICATIONS} for hidimstat's widths."
    )
    peers = ["hidimstat"] * (find_spec("hidimstat") is not None)
    write_table(table, options.out, "calibration", note=note, packages=peers)
    draw(table, options.out / "calibration.png")


if __name__ == "__main__":
    main()
