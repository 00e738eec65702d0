"""Fixed effects: coverage under a curved link, and the time of long panels beside pyfixest's."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special

from benchmarks.report import make_parser, write_table
from benchmarks.timing import figure, peak_bytes, seconds
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers
from semiparsim.terms.scale import TAIL_SHARE

ROWS = 3000
NAMES = ["x1", "x2", "x3"]
COEFFICIENTS = np.array([0.8, -0.5, 0.3])
FAMILIES = {"Gaussian": None, "Poisson": sm.families.Poisson(), "binary": sm.families.Binomial()}
NODES, NODE_WEIGHTS = special.roots_hermitenorm(15)
UNIT_SPREAD = 0.5  # of the part of a unit's effect that the regressors do not predict


def link(u: np.ndarray) -> np.ndarray:
    return 0.4 * u + 0.8 * np.tanh(u)


@dataclass(frozen=True)
class Panel:
    """Each unit's effect rises with its mean of x1. For a binary outcome, that part is inside the index."""

    outcome: str
    periods: int

    def regressors(self, units: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The columns, and the part of each row's effect that they predict. x2 is skewed."""
        x = rng.normal(size=(units, self.periods, 3))
        x[:, :, 1] = rng.gamma(4, 0.5, size=x.shape[:2]) - 2
        x += 0.6 * rng.normal(size=(units, 1, 3))
        return x.reshape(-1, 3), np.repeat(0.6 * x[:, :, 0].mean(axis=1), self.periods)

    def mean(self, u: np.ndarray, predicted: np.ndarray, own: np.ndarray | float) -> np.ndarray:
        if self.outcome == "binary":
            return special.expit(link(u + predicted) + own)
        predictor = link(u) + predicted + own
        return np.exp(1 + predictor) if self.outcome == "Poisson" else predictor

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        units = ROWS // self.periods
        x, predicted = self.regressors(units, rng)
        own = np.repeat(UNIT_SPREAD * rng.normal(size=units), self.periods)
        mean = self.mean(x @ COEFFICIENTS, predicted, own)
        draws = {"Gaussian": rng.normal, "Poisson": rng.poisson, "binary": partial(rng.binomial, 1)}
        unit = np.repeat(np.arange(units), self.periods)
        return pd.DataFrame(x, columns=NAMES).assign(y=draws[self.outcome](mean), unit=unit)

    @cached_property
    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients on the outcome scale, and the average effects among the units that a fit keeps."""
        x, predicted = self.regressors(600_000 // self.periods, np.random.default_rng(1))
        u, shares = x @ COEFFICIENTS, NODE_WEIGHTS / NODE_WEIGHTS.sum()

        def means(index: np.ndarray) -> np.ndarray:
            return np.array([self.mean(index, predicted, UNIT_SPREAD * node) for node in NODES])

        slope, curve, masses = np.mean(shares @ (means(u + 1e-4) - means(u - 1e-4))) / 2e-4, link(u), 1.0
        if self.outcome == "Poisson":  # a unit whose counts are all zero is dropped
            all_zero = np.exp(-means(u).reshape(len(NODES), -1, self.periods).sum(axis=2))
            slope, masses = slope / (1 - np.mean(shares @ all_zero)), np.exp(curve)
        elif self.outcome == "binary":  # the link averages over the rest of the unit's effect
            chance = shares @ means(u)
            u, curve, masses = u + predicted, special.logit(chance), chance * (1 - chance)
        low, high = np.quantile(u, [TAIL_SHARE, 1 - TAIL_SHARE])
        variances = np.diag(np.cov([u, curve], aweights=masses * ((u > low) & (u < high))))
        return COEFFICIENTS * np.sqrt(variances[1] / variances[0]), COEFFICIENTS * slope


def replicate(panel: Panel, seed: tuple[int, int]) -> np.ndarray:
    """Errors and hits, for the coefficients and the effects of the default and of the straight link."""
    data = panel.draw(np.random.default_rng(seed))
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + x3 | unit", data, family=FAMILIES[panel.outcome])
    found = []
    for link_df in (None, 2):
        results = model.fit(link_df=link_df, cov_type="cluster", cov_kwds={"groups": "unit"})
        for each, truth in zip((results, results.get_margeff()), panel.truth, strict=True):
            lower, upper = each.conf_int(cols=NAMES).to_numpy().T
            found.append([each.params[NAMES].to_numpy() / truth - 1, (lower <= truth) & (truth <= upper)])
    return np.array(found)


def coverage(replications: int, seed: int, jobs: int) -> pd.DataFrame:
    rows = []
    for panel in (Panel(outcome, periods) for outcome in FAMILIES for periods in (3, 5, 20)):
        assert panel.truth  # computed once, before the workers copy it
        seeds = [(seed, number) for number in range(replications)]
        runs = Workers(jobs).map(replicate, panel, seeds, label="Replications", prefer="processes")
        row = {"outcome": panel.outcome, "periods": panel.periods}
        labels = ["coefficients", "effects", "straight: coefficients", "straight: effects"]
        for label, (bias, hits) in zip(labels, np.mean(runs, axis=0), strict=True):
            row[label] = f"{hits.mean():.3f} ({bias[np.abs(bias).argmax()]:+.1%})"
        rows.append(row)
    return pd.DataFrame(rows)


def long_panel(rows: int, rng: np.random.Generator, *, sparse: bool) -> pd.DataFrame:
    """Ten rows a unit. `other` is one of 20 periods, or a firm that a worker leaves with a chance of 2%."""
    units = rows // 10
    if sparse:
        spells = np.cumsum((rng.random(rows) < 0.02) | (np.arange(rows) % 10 == 0))
        other = rng.integers(units // 10, size=spells[-1] + 1)[spells]
    else:
        other = np.sort(rng.random((units, 20)).argsort(axis=1)[:, :10]).ravel()
    unit = np.repeat(np.arange(units), 10)
    effects = rng.normal(size=units)[unit] + rng.normal(size=other.max() + 1)[other]
    x = rng.normal(size=(rows, 10)) + 0.3 * effects[:, None]
    y = link(x @ np.resize(COEFFICIENTS, 10) / 2) + effects + rng.normal(size=rows)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(10)]).assign(y=y, unit=unit, other=other)


def speed(rows: int) -> pd.DataFrame:
    import pyfixest

    formula = f"y ~ {' + '.join(f'x{j}' for j in range(10))} | unit + other"

    def ours(data: pd.DataFrame, link_df: int | None) -> object:
        model = SingleIndexModel.from_formula(formula, data)
        return model.fit(link_df=link_df, cov_type="cluster", cov_kwds={"groups": "unit"})

    found = []
    for name, sparse in [("units and periods", False), ("workers and firms", True)]:
        demeaner = pyfixest.LsmrDemeaner() if sparse else pyfixest.MapDemeaner()
        calls = {
            "feols": partial(pyfixest.feols, formula, vcov={"CRV1": "unit"}, demeaner=demeaner),
            "link_df=2": partial(ours, link_df=2),
            "default": partial(ours, link_df=None),
        }
        data, small = (long_panel(n, np.random.default_rng(0), sparse=sparse) for n in (rows, 5000))
        for call in calls.values():
            call(small)
        times = {label: seconds(partial(call, data), warm_up=False) for label, call in calls.items()}
        for label in ("link_df=2", "default"):
            memory = peak_bytes(partial(calls[label], data)) / data.memory_usage().sum()
            values = times[label], times["feols"], times[label] / times["feols"], memory
            found.append([name, label, *map(figure, values)])
    return pd.DataFrame(found, columns=["panel", "fit", "seconds", "feols", "ratio", "memory over data"])


def main() -> None:
    parser = make_parser(__doc__, replications=500)
    parser.add_argument("--only", choices=["coverage", "speed"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the timed panels")
    args = parser.parse_args()
    if args.only != "speed":
        note = (
            f"The mean coverage of 95% intervals for three columns and, in brackets, the largest relative "
            f"bias. {ROWS:,} rows, errors clustered by unit, {args.replications} replications. A straight "
            "link is the linear, Poisson or correlated random effects logit model."
        )
        write_table(coverage(args.replications, args.seed, args.jobs), args.out, "panels-coverage", note=note)
    if args.only != "coverage":
        note = (
            f"{args.rows:,} rows, {args.rows // 10:,} units and 10 columns, with errors clustered by unit. "
            "For workers and firms, feols uses its LSMR solver, since its default takes minutes."
        )
        write_table(speed(args.rows), args.out, "panels-speed", packages=["pyfixest"], note=note)


if __name__ == "__main__":
    main()
