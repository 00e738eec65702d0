"""Instruments and sample selection: coverage, the error of the average effect beside peers', and cost."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.losses.family import Family
from semiparsim.parallel import Workers
from semiparsim.terms.scale import TAIL_SHARE, Spreads

NAMES = ["d", "x1", "x2"]
COEFFICIENTS = np.array([0.5, 0.5, -0.3])
FAMILIES = {
    "continuous": Family(),
    "binary": Family("Binomial", "logit"),
    "count": Family("Poisson", "log", 1),
}
# Each gives the predictor from the index.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "line": np.positive,
    "steps": lambda u: 0.2 * u + 2 * np.tanh(u),
    "probit": lambda u: special.log_ndtr(u) - special.log_ndtr(-u),
    "floor": lambda u: special.logit(0.1 + 0.7 * special.expit(3 * u)),
    "bent": lambda u: 0.5 + 0.2 * u + np.tanh(u),
}


@dataclass(frozen=True)
class Design:
    """d has the error v, which also moves the outcome. Under selection d is exogenous, and v picks the rows.

    x2 and what moves d are skewed, since with normal columns a line finds the average slope of any link.
    """

    kind: str  # "continuous", "discrete" or "selection"
    outcome: str = "continuous"
    link: str = "steps"
    inside: bool = True  # whether v acts inside the link
    skewed: bool = False  # v and its effect
    rows: int = 1000
    cluster: int = 1
    fixed_effects: bool = False
    controls: int = 0  # columns of noise
    instruments: int = 1
    first_f: float | None = None

    def population(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """With the `index`, the rest of the predictor in `beside`, and the outcome."""
        groups = np.arange(n) // self.cluster

        def normal() -> np.ndarray:
            shared = rng.normal(size=groups[-1] + 1)[groups] if self.cluster > 1 else rng.normal(size=n)
            return np.sqrt(0.3) * shared + np.sqrt(0.7) * rng.normal(size=n)

        def skewed() -> np.ndarray:
            return (normal() ** 2 + normal() ** 2) / 2 - 1

        x1, x2, z, v = normal(), skewed(), skewed(), skewed() if self.skewed else normal()
        others = rng.normal(size=(n, self.instruments - 1))
        slope = 0.8 if self.first_f is None else np.sqrt((self.first_f - 1) * self.instruments / self.rows)
        unit = rng.normal(size=groups[-1] + 1)[groups] * self.fixed_effects
        seen = np.ones(n, dtype=bool)
        if self.kind == "selection":
            d, z = skewed(), normal()
            seen = 0.3 + z + 0.6 * d + 0.3 * x1 - v > 0
        elif self.kind == "discrete":
            d = 1.0 * ((1 if self.first_f is None else 1.6) * slope * z + 0.3 * x1 + v > 0)
        else:
            d = slope * z + 0.3 * x1 + v + 0.5 * unit
        cause = 0.6 * v + 0.15 * (v**2 - 1) * self.skewed
        parts = np.column_stack([d, x1, x2]) * COEFFICIENTS
        own = parts[:, 0] * (self.kind == "discrete")
        index, beside = parts.sum(axis=1) - own + cause * self.inside, own + cause * (not self.inside) + unit
        mean = FAMILIES[self.outcome].mean(LINKS[self.link](index) + beside)
        if self.outcome == "continuous":
            y = mean + 0.4 * (skewed() if self.skewed else normal())
        else:
            y = rng.poisson(mean) if self.outcome == "count" else rng.random(n) < mean
        columns = {"d": d, "x1": x1, "x2": x2, "z": z, "group": groups, "seen": 1.0 * seen}
        columns |= {"y": np.where(seen, y, np.nan), "index": index, "beside": beside}
        columns |= {f"q{j}": each for j, each in enumerate(others.T)}
        return pd.DataFrame(columns | {f"c{j}": rng.normal(size=n) for j in range(self.controls)})

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients on the outcome scale, and the average effects in the rows that are seen."""
        lean = replace(self, controls=0, cluster=1, instruments=self.instruments if self.first_f else 1)
        data = lean.population(1_000_000, np.random.default_rng(0))
        data, family, link = data[data.seen == 1], FAMILIES[self.outcome], LINKS[self.link]
        u, beside = data["index"].to_numpy(), data["beside"].to_numpy()
        if (
            self.kind == "discrete"
        ):  # effects are those of the structural function, where v is independent of d
            own = COEFFICIENTS[0] * data["d"].to_numpy()
            beside = own + np.random.default_rng(0).permutation(beside - own)

        def mean(inside: np.ndarray | float, outside: np.ndarray | float = 0.0) -> float:
            return float(family.mean(link(u + inside) + beside + outside).mean())

        clipped = u.clip(*np.quantile(u, [TAIL_SHARE, 1 - TAIL_SHARE]))
        ratio = Spreads(np.array([clipped, link(clipped)]), np.ones(len(u)), clipped == u, family).ratio
        coefficients, effects = COEFFICIENTS * ratio, COEFFICIENTS * (mean(1e-4) - mean(-1e-4)) / 2e-4
        if self.kind == "discrete":
            d, size = data["d"].to_numpy(), COEFFICIENTS[0]
            coefficients[0], effects[0] = size, mean(0, size * (1 - d)) - mean(0, -size * d)
        # Noise inside the link that no control holds smooths it, and so changes the scale.
        is_known = not (self.inside and (self.kind == "selection" or self.skewed)) or self.link == "line"
        is_known &= self.outcome != "binary" or self.kind == "continuous"
        return coefficients * (1 if is_known else np.nan), effects

    def model(self, data: pd.DataFrame, *, plain: bool = False) -> SingleIndexModel:
        """If `plain`, d is taken as exogenous, and the rows that are seen as a random sample."""
        instruments = " + ".join(["z", *(f"q{j}" for j in range(self.instruments - 1))])
        controls = " + ".join(["x1", "x2", *(f"c{j}" for j in range(self.controls))])
        is_selected = self.kind == "selection"
        own = "d" if plain or is_selected else f"[d ~ {instruments}]"
        return SingleIndexModel.from_formula(
            f"y ~ {own} + {controls}{' | group' * self.fixed_effects}",
            data,
            family=sm.families.Poisson() if self.outcome == "count" else None,
            observed=f"seen ~ d + z + {controls}" if is_selected and not plain else None,
        )

    @property
    def options(self) -> dict:
        """Of the fit."""
        clusters = {"cov_type": "cluster", "cov_kwds": {"groups": "group"}} if self.cluster > 1 else {}
        return clusters | ({"targets": NAMES} if self.controls else {})

    def peer(self, data: pd.DataFrame) -> tuple[str, float]:
        """The usual estimator and its average effect of d. It knows which columns and instruments matter."""
        frame = data[["y", *NAMES, "z"]]
        if self.fixed_effects:
            frame = frame - frame.groupby(data.group).transform("mean")
        x, z = (sm.add_constant(frame[names].to_numpy()) for names in (NAMES, ["z", "x1", "x2"]))
        y = frame["y"].to_numpy()
        if self.kind == "selection":
            index = sm.Probit(data.seen.to_numpy(), np.column_stack([x, frame["z"]])).fit(disp=0).fittedvalues
            x, seen = np.column_stack([x, stats.norm.pdf(index) / stats.norm.cdf(index)]), data.seen == 1
            return "Heckman", np.linalg.lstsq(x[seen], y[seen], rcond=None)[0][1]
        if self.outcome == "binary" and self.kind == "continuous":
            fit = sm.Probit(y, np.column_stack([x, sm.OLS(x[:, 1], z).fit().resid])).fit(disp=0)
            return "probit control", fit.params[1] * stats.norm.pdf(fit.fittedvalues).mean()
        return "2SLS", np.linalg.solve(z.T @ x, z.T @ y)[1]


DESIGNS = {
    "linear": Design("continuous", link="line"),
    "curved": Design("continuous"),
    "curved, error outside the link": Design("continuous", inside=False),
    "curved, skewed error outside": Design("continuous", inside=False, skewed=True),
    "probit": Design("continuous", "binary", "probit"),
    "binary, curved": Design("continuous", "binary", "floor", rows=2000),
    "count, curved": Design("continuous", "count", "bent"),
    "curved, 100 clusters": Design("continuous", cluster=10),
    "curved, 200 fixed effects": Design("continuous", inside=False, cluster=5, fixed_effects=True),
    "linear, 200 fixed effects": Design("continuous", link="line", cluster=5, fixed_effects=True),
    "curved, 400 controls, 300 rows": Design("continuous", rows=300, controls=400),
    "curved, 100 instruments, 500 rows": Design("continuous", rows=500, instruments=100),
    "dummy, linear": Design("discrete", link="line", inside=False),
    "dummy, curved": Design("discrete", inside=False),
    "dummy, count": Design("discrete", "count", "bent", inside=False),
    "dummy, binary": Design("discrete", "binary", "line", inside=False),
    "F = 5, linear": Design("continuous", link="line", first_f=5),
    "F = 5, curved, 3 instruments": Design("continuous", first_f=5, instruments=3),
    "F = 5, probit": Design("continuous", "binary", "probit", first_f=5),
    "F = 5, dummy, curved": Design("discrete", inside=False, first_f=5),
    "selection, normal, linear": Design("selection", link="line", inside=False),
    "selection, skewed, linear": Design("selection", link="line", inside=False, skewed=True),
    "selection, curved, 100 clusters": Design("selection", inside=False, cluster=10),
    "selection, count, curved": Design("selection", "count", "bent", inside=False),
    "selection, binary": Design("selection", "binary", "floor", rows=2000),
}
# Those in which the peer's form is wrong enough to bias it.
WRONG = [
    "curved",
    "curved, error outside the link",
    "binary, curved",
    "count, curved",
    "dummy, count",
    "selection, curved, 100 clusters",
    "selection, count, curved",
    "selection, skewed, linear",
]
LONG_ROWS = 20_000


_truth = cache(Design.truth)


def replicate(design: Design, seed: np.random.SeedSequence) -> dict:
    data = design.population(design.rows, np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):
        results = design.model(data).fit(**design.options)
        effects = results.get_margeff(variables=NAMES)
    peer, theirs = design.peer(data)
    limits = [each.conf_int().loc[NAMES].to_numpy() for each in (results, effects)]
    return {
        "limits": limits,
        "ours": effects.params["d"],
        "theirs": theirs,
        "peer": peer,
        "converged": results.converged,
    }


def coverage(
    names: list[str], replications: int, seed: int, jobs: int, rows: int | None = None
) -> pd.DataFrame:
    found = []
    for name in names:
        design = replace(DESIGNS[name], rows=rows or DESIGNS[name].rows)
        seeds = np.random.SeedSequence([seed, list(DESIGNS).index(name)]).spawn(replications)
        runs = pd.DataFrame(Workers(jobs).map(replicate, design, seeds, label=name, prefer="processes"))
        truth, limits = np.array(design.truth()), np.array(runs["limits"].tolist())
        covers = ((limits[..., 0] <= truth) & (truth <= limits[..., 1])).mean(axis=0) + 0 * truth
        # With a weak instrument the errors have no mean.
        size = (lambda e: e.abs().median()) if design.first_f else (lambda e: np.sqrt((e**2).mean()))
        ours, theirs = (size(runs[each] - truth[1, 0]) for each in ("ours", "theirs"))
        found.append(
            {
                "design": name,
                "coefficient of d": covers[0, 0],
                "other coefficients": covers[0, 1:].mean(),
                "effect of d": covers[1, 0],
                "other effects": covers[1, 1:].mean(),
                "bias": runs["ours"].median() - truth[1, 0],
                "error": ours,
                "peer": runs["peer"][0],
                "error over peer's": ours / theirs,
                "converged": runs["converged"].mean(),
            }
        )
    return pd.DataFrame(found)


def pvalues(design: Design, seed: np.random.SeedSequence) -> list[float]:
    rng = np.random.default_rng(seed)
    data = design.population(design.rows, rng)
    with warnings.catch_warnings(action="ignore"):
        results = design.model(data).fit(**design.options)
        parts = data[NAMES].to_numpy() * COEFFICIENTS
        own = parts[:, 0] * (design.kind == "discrete")
        data["y"] = LINKS[design.link](parts.sum(axis=1) - own) + own + rng.normal(size=len(data))
        exogenous = design.model(data).fit(**design.options)
    tests = (
        results.anderson_rubin(_truth(design)[0][0]),
        results.test_overidentification(),
        exogenous.test_exogeneity(),
    )
    return [test.pvalue for test in tests]


def sizes(replications: int, seed: int, jobs: int) -> pd.DataFrame:
    designs = {
        "curved": replace(DESIGNS["curved"], instruments=3),
        "F = 5, curved": DESIGNS["F = 5, curved, 3 instruments"],
        "dummy, curved": replace(DESIGNS["dummy, curved"], instruments=3),
    }
    seeds, found = np.random.SeedSequence(seed).spawn(replications), []
    for name, design in designs.items():
        runs = Workers(jobs).map(pvalues, design, seeds, label=name, prefer="processes")
        found.append([name, *(np.array(runs) < 0.05).mean(axis=0)])
    return pd.DataFrame(found, columns=["design", "Anderson-Rubin", "overidentification", "exogeneity"])


def cost() -> pd.DataFrame:
    def seconds(call: Callable[[], object], repeats: int) -> float:
        times = []
        for _ in range(repeats + 1):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
        return min(times)

    def fit(design: Design, data: pd.DataFrame, plain: bool) -> None:
        design.model(data, plain=plain).fit(**design.options, n_jobs=1)

    found, shapes = [], [(1000, 0), (100_000, 10), (300, 400)]
    for name in [
        "curved",
        "curved, error outside the link",
        "probit",
        "dummy, curved",
        "dummy, count",
        "selection, normal, linear",
    ]:
        row: dict = {"design": name}
        for rows, controls in shapes:
            design = replace(DESIGNS[name], rows=rows, controls=controls)
            data = design.population(rows, np.random.default_rng(0))
            with warnings.catch_warnings(action="ignore"):
                ours, plain = (
                    seconds(partial(fit, design, data, each), 1 + 3 * (rows < 5000)) for each in (False, True)
                )
            row[f"{rows:,} by {controls + 3}"] = ours / plain
        found.append(row)
    return pd.DataFrame(found)


def main() -> None:
    parser = make_parser(__doc__, replications=250)
    parser.add_argument("--only", choices=["coverage", "long", "tests", "cost"])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    args = parser.parse_args()
    if args.only in (None, "coverage"):
        note = (
            "The coverage of 95% intervals; then the median bias and root mean squared error of the average "
            "effect of d, or with F = 5 its median absolute error. A peer is told which controls and "
            "instruments matter. Coefficients are blank where their true scale is not known. 1,000 rows "
            f"unless said, or 2,000 for the two curved binary designs; {args.replications} replications."
        )
        table = coverage(args.designs, args.replications, args.seed, args.jobs)
        write_table(table, args.out, "instruments", note=note)
    if args.only in (None, "long"):
        count = max(args.replications // 10, 2)
        table = coverage(WRONG, count, args.seed, args.jobs, LONG_ROWS)
        table["design"] = table["design"].str.replace("100 clusters", "clusters")
        note = f"The same with {LONG_ROWS:,} rows and {count} replications."
        write_table(table.iloc[:, [0, 5, 6, 7, 8]], args.out, "instruments-long", note=note)
    if args.only in (None, "tests"):
        note = (
            "How often each test rejects a true hypothesis at 5%, with 3 instruments; "
            f"{args.replications} replications."
        )
        write_table(sizes(args.replications, args.seed, args.jobs), args.out, "instruments-tests", note=note)
    if args.only in (None, "cost"):
        note = "The processor time from formula to results, over that of the same model with no first stage."
        write_table(cost(), args.out, "instruments-cost", note=note, digits=1)


if __name__ == "__main__":
    main()
