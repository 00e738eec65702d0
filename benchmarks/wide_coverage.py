"""Coverage with far more columns than rows, including an active column that no marginal screen can see."""

import numpy as np
import pandas as pd

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel, screen
from semiparsim.parallel import Workers
from semiparsim.simulate import Design

# Among AR(0.5) columns, the third one's own effect cancels those of its neighbours: it is independent of y.
DESIGN = Design("II", "ar", coefficients=(1, 1, -1.5, 1, 1), p=5000)
KINDS = ["active"] * 2 + ["active, but uncorrelated with y"] + ["active"] * 2 + ["zero"] * 5


def replicate(truth: np.ndarray, seed: tuple[int, int]) -> pd.DataFrame:
    data = DESIGN.draw(np.random.default_rng(seed))
    targets = list(range(len(KINDS)))
    results = SingleIndexModel(data.endog, data.exog).fit(targets=targets)
    lower, upper = results.conf_int().T
    return pd.DataFrame(
        {
            "target": KINDS,
            "coverage": (lower <= truth[targets]) & (truth[targets] <= upper),
            "width": upper - lower,
            "kept by SIS": np.isin(targets, screen(data.endog, data.exog, method="sis").selected),
            "kept by the fit": results.sparse_params[targets] != 0,
        }
    )


def main() -> None:
    args = make_parser(__doc__, replications=600).parse_args()
    seeds = [(args.seed, number) for number in range(args.replications)]
    runs = Workers(args.jobs).map(
        replicate, DESIGN.truth.outcome, seeds, label="Replications", prefer="processes"
    )
    table = pd.concat(runs).groupby("target", as_index=False).mean()
    table.insert(1, "columns", table["target"].map(KINDS.count))
    note = (
        f"95% intervals for ten targets; n = {DESIGN.n}, p = {DESIGN.p:,}, {args.replications} replications."
    )
    write_table(table, args.out, "wide-coverage", note=note)


if __name__ == "__main__":
    main()
