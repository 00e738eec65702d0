"""Error, coverage and false discoveries on Liu and Tao's six designs, and on pure noise."""

import pandas as pd

from benchmarks.comparison import compare, ratio
from benchmarks.report import make_parser, write_table
from semiparsim.simulate import PAPER_DESIGNS, Design


def summarize(name: str, runs: pd.DataFrame) -> dict[str, object]:
    default = runs.loc["default"].mean()
    return {
        "design": name,
        "l2 error": default.l2_error,
        "l2 / lasso": ratio(runs, "l2_error", "lasso"),
        "l2 / told": ratio(runs, "l2_error", "told"),
        "coverage, non-zero": default.coverage_nonzero,
        "coverage, zero": default.coverage_zero,
        "FDR": default.fdp,
        "power": default.power,
    }


def main() -> None:
    options = make_parser(__doc__, replications=200).parse_args()
    names = (*PAPER_DESIGNS, "noise-ar-five-200")
    rows = [summarize(name, compare(Design.from_name(name), options)) for name in names]
    note = f"n = 500, p = 200, {options.replications} replications."
    write_table(pd.DataFrame(rows), options.out, "paper_designs", note=note)


if __name__ == "__main__":
    main()
