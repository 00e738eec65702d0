"""How far coefficients move, in standard errors, when rows are left out or columns are recoded."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.public_data import POPULATIONS, SMALLER, Regression
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel, SingleIndexResults

FOLDS = 10


def fit(regression: Regression, data: pd.DataFrame, **options: object) -> SingleIndexResults:
    return SingleIndexModel.from_formula(regression.formula, data, family=regression.family).fit(**options)


def recoded(regression: Regression, data: pd.DataFrame) -> pd.DataFrame:
    """Each factor's last level as its reference, and each number that is not under a logarithm centred."""
    outcome, _, right = regression.formula.partition("~")
    changed = {}
    for name, column in data.items():
        if column.dtype.kind not in "iuf" and name not in outcome:
            changed[name] = pd.Categorical(column, sorted(column.dropna().unique(), reverse=True))
        elif name not in outcome and f"log({name})" not in right:
            changed[name] = column - column.mean()
    return data.assign(**changed)


def moves(regression: Regression, seed: int) -> dict[str, float]:
    data = regression.data()
    folds = np.random.default_rng(seed).permutation(len(data)) % FOLDS
    row = {}
    for label, options in (("a tenth left out", {}), ("the same for the GLM", {"link_df": 2})):
        whole = fit(regression, data, **options)
        parts = [fit(regression, data[folds != fold], **options).params for fold in range(FOLDS)]
        row[label] = ((pd.DataFrame(parts) - whole.params) / whole.bse).abs().max().max()
    whole, other = fit(regression, data), fit(regression, recoded(regression, data))
    # A factor's own coefficients, and that of a variable with a square, are meant to change.
    others = [
        name for name in whole.params.index if "[T." not in name and f"I({name}**" not in regression.formula
    ]
    return row | {"recoded": ((other.params - whole.params) / whole.bse)[others].abs().max()}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", nargs="+", default=[*POPULATIONS, *SMALLER])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [{"data": name, **moves((POPULATIONS | SMALLER)[name], options.seed)} for name in options.data]
    note = f"The largest move over {FOLDS} folds, and after centring and changing reference levels."
    write_table(pd.DataFrame(rows), options.out, "stability", note=note, digits=2)


if __name__ == "__main__":
    main()
