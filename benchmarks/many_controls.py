"""The calibration grid's designs that are not sparse: a treatment confounded by many controls."""

import itertools
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers
from semiparsim.terms.scale import TAIL_SHARE

ROWS, EFFECT = 400, 0.3
LINKS = {"straight": lambda u: u, "curved": lambda u: 2.5 * np.tanh(u / 1.5)}
FACTOR_SHARES = {"dense": 0.0, "factor": 1.0, "mixed": 0.5}  # of the controls, which are one factor's levels


class Case(NamedTuple):
    controls: str
    link: str
    ratio: float  # columns per row
    select: bool | None = None


def draw(case: Case, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """The data and the true index. The controls add up to a confounder with a variance of 1."""
    count, share = round(case.ratio * ROWS) - 1, FACTOR_SHARES[case.controls]
    levels, fixed = round(share * count), np.random.default_rng(1)
    x = rng.normal(size=(rows, count - levels))
    group = np.arange(rows) % (levels + 1)
    confounder = x @ fixed.normal(size=x.shape[1]) * np.sqrt((1 - share) / max(x.shape[1], 1))
    confounder += np.sqrt(share) * fixed.normal(size=levels + 1)[group]
    data = pd.DataFrame(x).add_prefix("x").assign(d=confounder + rng.normal(size=rows))
    index = EFFECT * data.d + confounder
    data = data.assign(y=LINKS[case.link](index) + rng.normal(size=rows))
    return (data.assign(g=pd.Categorical(group)) if levels else data), index.to_numpy()


def truth(case: Case) -> tuple[float, float]:
    """The treatment's coefficient on the outcome scale, and its average effect."""
    u, link = draw(case, 100 * ROWS, np.random.default_rng(0))[1], LINKS[case.link]
    low, high = np.quantile(u, [TAIL_SHARE, 1 - TAIL_SHARE])
    inner = u[(low < u) & (u < high)]
    return EFFECT * link(inner).std() / inner.std(), EFFECT * np.mean(link(u + 0.01) - link(u - 0.01)) / 0.02


def replicate(case: Case, seed: tuple[int, ...]) -> list[float]:
    data = draw(case, ROWS, np.random.default_rng(seed))[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = SingleIndexModel.from_formula("y ~ .", data)
        results = model.fit(targets="d", select=case.select)
    ols = (
        sm.OLS(model.endog, sm.add_constant(model.exog))
        .fit(method="qr")
        .params[1 + model.exog_names.index("d")]
    )
    return [*results.conf_int().loc["d"], *results.get_margeff().conf_int().loc["d"], ols]


def main() -> None:
    parser = make_parser(__doc__, replications=300)
    parser.add_argument("--ratios", nargs="+", type=float, default=[0.15, 0.4, 0.7, 0.8])
    parser.add_argument("--no-selection", action="store_true", help="fit with select=False")
    options, rows = parser.parse_args(), []
    select, name = (False, "many-controls-all") if options.no_selection else (None, "many-controls")
    for place, case in enumerate(
        itertools.starmap(Case, itertools.product(FACTOR_SHARES, LINKS, options.ratios, [select]))
    ):
        seeds = [(options.seed, place, number) for number in range(options.replications)]
        draws = Workers(options.jobs).map(replicate, case, seeds, label=str(case), prefer="processes")
        (low, high, effect_low, effect_high, ols), (coefficient, effect) = np.transpose(draws), truth(case)
        rows.append(
            {
                **{"controls": case.controls, "link": case.link, "p / n": f"{case.ratio:g}"},
                "coefficient": np.mean((low < coefficient) & (coefficient < high)),
                "effect": np.mean((effect_low < effect) & (effect < effect_high)),
                "width / OLS's spread": np.mean(high - low) / (2 * 1.96 * ols.std()),
            }
        )
    note = (
        f"Coverage of 95% intervals for the treatment, with {ROWS} rows; {options.replications} replications."
    )
    write_table(pd.DataFrame(rows), options.out, name, note=note, digits=2)


if __name__ == "__main__":
    main()
