"""Treatment effects: coverage, error and time, beside DoubleML with a lasso and with forests."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers

# The columns seen, the chance of treatment, and the mean outcomes without and with it.
Population = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def belloni(n: int, rng: np.random.Generator, p: int = 20) -> Population:
    """Belloni, Chernozhukov, Fernández-Val and Hansen (2017), with both R-squared at a half."""
    x, slopes = rng.normal(size=(n, p)), 1 / np.arange(1, p + 1) ** 2
    for j in range(1, p):
        x[:, j] = 0.5 * x[:, j - 1] + np.sqrt(0.75) * x[:, j]
    u = x @ slopes / np.sqrt(slopes @ 0.5 ** np.abs(np.subtract.outer(range(p), range(p))) @ slopes)
    return x, expit(np.pi / np.sqrt(3) * u), 0 * u, 0.5 + u


def kang_schafer(n: int, rng: np.random.Generator, *, is_hidden: bool) -> Population:
    """Kang and Schafer (2007). If their normal variables are hidden, both models are wrong."""
    z = rng.normal(size=(n, 4))
    a, b, c, d = z.T
    x = np.c_[np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2]
    mean = 210 + z @ [27.4, 13.7, 13.7, 13.7]
    return x if is_hidden else z, expit(z @ [-1, 0.5, -0.25, -0.1]), mean, mean + 10


def nie_wager(n: int, rng: np.random.Generator, setup: str) -> Population:
    """Nie and Wager (2021), with six columns. In A and D both models are wrong."""
    x = rng.random((n, 6)) if setup == "A" else rng.normal(size=(n, 6))
    a, b, c, d, e, _ = x.T
    if setup == "A":
        wave = np.sin(np.pi * a * b)
        chance, level, effect = wave.clip(0.1, 0.9), wave + 2 * (c - 0.5) ** 2 + d + e / 2, (a + b) / 2
    elif setup == "B":
        level = np.maximum(a + b, c).clip(0) + (d + e).clip(0)
        chance, effect = np.full(n, 0.5), a + np.logaddexp(0, b)
    elif setup == "C":
        chance, level, effect = expit(-b - c), 2 * np.logaddexp(0, a + b + c), np.ones(n)
    else:
        one, two = (a + b + c).clip(0), (d + e).clip(0)
        chance, level, effect = 1 / (1 + np.exp(-a) + np.exp(-b)), (one + two) / 2, one - two
    return x, chance, level - effect / 2, level + effect / 2


def bent(n: int, rng: np.random.Generator, *, outcome: bool, propensity: bool) -> Population:
    """Curved links, and in the outcome or the propensity terms that no index holds."""
    x = rng.normal(size=(n, 8))
    u, extra = x[:, :4] @ [0.8, 0.5, -0.4, 0.3], np.abs(x[:, 0]) - 0.8 + 0.5 * np.tanh(x[:, 1] * x[:, 2])
    chance = expit(1.5 * np.tanh(0.6 * x[:, 0] + 0.5 * x[:, 2]) - 0.4 + 0.7 * propensity * extra)
    low, high = (each + np.tanh(each) + outcome * extra for each in (u, u + 0.5))
    return x, chance, low, high


def chances(n: int, rng: np.random.Generator) -> Population:
    """`bent` in both, for a binary outcome."""
    x, chance, low, high = bent(n, rng, outcome=True, propensity=True)
    return x, chance, expit(low / 2), expit(high / 2)


@dataclass(frozen=True)
class Design:
    population: Callable[[int, np.random.Generator], Population]
    n: int = 1000
    estimand: str = "ate"
    noise: str = "normal"  # or "binary", or "clustered" with sampling weights

    @cached_property
    def truth(self) -> float:
        rng = np.random.default_rng(1)
        _, chance, low, high = np.hstack(
            [(each[1], *each[1:]) for each in (self.population(10_000, rng) for _ in range(50))]
        )
        return float(np.average(high - low, weights=chance if self.estimand == "att" else None))

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        x, chance, low, high = self.population(self.n, rng)
        unit, draws, noise = np.arange(self.n) // 10, rng.random(self.n), rng.normal(size=self.n)
        weights = np.ones(self.n)
        if self.noise == "clustered":  # half of a cluster's rows share their draw of the treatment
            draws = np.where(rng.random(self.n) < 0.5, draws[10 * unit], draws)
            noise, weights = (noise + rng.normal(size=self.n)[unit]) / np.sqrt(2), rng.uniform(0.5, 2, self.n)
        mean = np.where(draws < chance, high, low)
        y = 1 * (rng.random(self.n) < mean) if self.noise == "binary" else mean + noise
        return pd.DataFrame(x).add_prefix("x").assign(d=1 * (draws < chance), y=y, unit=unit, w=weights)


DESIGNS = {
    "Belloni et al., 500 by 20": Design(belloni, 500),
    "Belloni et al., 300 by 400": Design(partial(belloni, p=400), 300),
    "Kang-Schafer, both right": Design(partial(kang_schafer, is_hidden=False)),
    "Kang-Schafer, both wrong": Design(partial(kang_schafer, is_hidden=True)),
    **{f"Nie-Wager {setup}": Design(partial(nie_wager, setup=setup)) for setup in "ABCD"},
    "outcome wrong, ATT": Design(partial(bent, outcome=True, propensity=False), estimand="att"),
    "propensity wrong, clusters": Design(partial(bent, outcome=False, propensity=True), noise="clustered"),
    "both wrong, binary": Design(chances, noise="binary"),
}


def ours(design: Design, data: pd.DataFrame) -> np.ndarray:
    model = SingleIndexModel(data.y, data.drop(columns=["y", "unit", "w"]), weights=data.w)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data.unit}} if design.noise == "clustered" else {}
    try:
        effect = model.fit(targets="d", **errors).treatment_effect("d", design.estimand)
    except ValueError as error:
        if "lacks overlap" not in str(error):
            raise
        return np.full(3, np.nan)
    return np.append(effect.params, effect.conf_int())


def doubleml(design: Design, data: pd.DataFrame, learner: str) -> np.ndarray:
    """Its interactive model with five folds. It ignores the weights, which carry no information here."""
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn import ensemble, linear_model, pipeline, preprocessing

    if learner == "forests":
        options = {"n_estimators": 100, "min_samples_leaf": 5, "random_state": 0}
        regressor = ensemble.RandomForestRegressor(max_features=1 / 3, **options)
        classifier = ensemble.RandomForestClassifier(**options)
    else:
        logit = linear_model.LogisticRegressionCV(
            Cs=np.geomspace(0.02, 5, 6), cv=3, l1_ratios=[1], solver="liblinear", scoring="neg_log_loss"
        )
        regressor, classifier = (
            pipeline.make_pipeline(preprocessing.StandardScaler(), each)
            for each in (linear_model.LassoCV(alphas=20, eps=0.01, cv=3), logit)
        )
    clusters = "unit" if design.noise == "clustered" else None
    table = DoubleMLData(data, "y", "d", list(data.filter(like="x")), cluster_cols=clusters)
    np.random.seed(0)  # noqa: NPY002 (it draws its folds from the global state)
    with warnings.catch_warnings(action="ignore"):
        outcome, score = classifier if design.noise == "binary" else regressor, design.estimand == "att"
        fit = DoubleMLIRM(table, outcome, classifier, score="ATTE" if score else "ATE").fit()
    return np.append(fit.coef, fit.confint())


METHODS = {"ours": ours, **{each: partial(doubleml, learner=each) for each in ("lasso", "forests")}}


def replicate(job: tuple[Design, str], seed: tuple[int, int]) -> tuple[float, float, float]:
    """The error, whether the interval covers, and the seconds of the processor."""
    design, method = job
    data, start = design.draw(np.random.default_rng(seed)), time.process_time()
    value, lower, upper = METHODS[method](design, data)
    return value - design.truth, lower <= design.truth <= upper, time.process_time() - start


def measure(design: Design, counts: dict[str, int], seed: int, jobs: int) -> dict[str, object]:
    assert design.truth  # computed once, before the workers copy it
    runs = {
        method: np.array(
            Workers(jobs).map(
                replicate,
                (design, method),
                [(seed, k) for k in range(count)],
                label=method,
                prefer="processes",
            )
        )
        for method, count in counts.items()
        if count
    }
    errors, hits, seconds = runs.pop("ours").T
    given = ~np.isnan(errors)
    row = {
        "coverage": hits[given].mean(),
        "bias": errors[given].mean(),
        "error": np.sqrt(np.mean(errors[given] ** 2)),
        "refused": int((~given).sum()),
        "seconds": np.median(seconds),
    }
    for method, run in runs.items():
        paired = given[: len(run)]
        ratio = np.linalg.norm(run[paired, 0]) / np.linalg.norm(errors[: len(run)][paired])
        row[f"{method}: error"] = f"{ratio:.2f}"
        row[f"{method}: time"] = f"{np.median(run[:, 2]) / np.median(seconds):.0f}"
    return row


def main() -> None:
    parser = make_parser(__doc__, replications=1000)
    parser.add_argument("--lasso", type=int, default=200, help="replications of DoubleML with a lasso")
    parser.add_argument("--forests", type=int, default=200, help="replications of DoubleML with forests")
    args = parser.parse_args()
    counts = {"ours": args.replications, "lasso": args.lasso, "forests": args.forests}
    rows = [{"design": name} | measure(each, counts, args.seed, args.jobs) for name, each in DESIGNS.items()]
    note = (
        f"The coverage of 95% intervals, the bias and the root mean squared error over {args.replications} "
        "replications, with 1,000 rows unless stated. Seconds include the outcome's fit. DoubleML's error "
        f"and time are multiples of ours, on the first {args.lasso} of those samples with a lasso and the "
        f"first {args.forests} with forests of 100 trees."
    )
    write_table(pd.DataFrame(rows), args.out, "treatment", packages=["doubleml", "scikit-learn"], note=note)


if __name__ == "__main__":
    main()
