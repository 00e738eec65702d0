"""Time each feature through each interface that offers it, from short data to long."""

import importlib
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

from benchmarks.report import make_parser, write_table
from benchmarks.timing import figure, seconds
from semiparsim import SingleIndexModel
from semiparsim.sklearn import SingleIndexClassifier, SingleIndexRegressor

COLUMNS = [f"x{j}" for j in range(12)]
X = " + ".join(COLUMNS)
Call = Callable[[], Any]
Job = Callable[[pd.DataFrame], Call]  # does what is not timed, and gives the call that is


def draw(rows: int, seed: int = 0) -> pd.DataFrame:
    """The error v moves the outcomes, the regressors `d` and `took`, and whether a row is `seen`."""
    rng = np.random.default_rng(seed)
    x, (z, v, noise) = rng.normal(size=(rows, len(COLUMNS))), rng.normal(size=(3, rows))
    d = 0.8 * z + 0.3 * x[:, 0] + v
    u = x @ (0.6 * (-0.7) ** np.arange(len(COLUMNS)))

    def outcome(index: np.ndarray) -> np.ndarray:
        return 0.2 * index + 2 * np.tanh(index) + 0.4 * noise

    latent, treated = outcome(u) + rng.logistic(size=rows), 1.0 * (x[:, 0] + rng.logistic(size=rows) > 0)
    years = rng.uniform(1, 5, rows)
    return pd.DataFrame(x, columns=COLUMNS).assign(
        z=z,
        unit=rng.permutation(rows) // 10,
        region=rng.integers(5, size=rows),
        years=years,
        visits=rng.poisson(years * np.exp(0.5 * np.tanh(u))),
        y_plain=outcome(u),
        y_curved=outcome(u + np.sin(2 * x[:, 1])),
        d=d,
        took=1.0 * (d > 0),
        seen=1.0 * (d > -0.5),
        treated=treated,
        y=outcome(u + 0.5 * d + 0.6 * v),
        y_took=outcome(u) + 0.5 * (d > 0) + 0.6 * v,
        y_seen=np.where(d > -0.5, outcome(u) + 0.6 * v, np.nan),
        y_treated=outcome(u + 0.5 * treated),
        event=1.0 * (latent > 0),
        grade=pd.cut(latent, [-np.inf, -2, -0.5, 0.7, 2.2, np.inf]),
    )


def formula(text: str, link_df: int | None = None, **options: Any) -> Job:
    def fit(data: pd.DataFrame) -> Any:
        return SingleIndexModel.from_formula(text, data, **options).fit(link_df=link_df, n_jobs=1)

    return lambda data: partial(fit, data)


def arrays(outcome: str, *more: str, exposure: str | None = None, **options: Any) -> Job:
    def prepare(data: pd.DataFrame) -> Call:
        y, x = data[outcome].values, data[[*COLUMNS, *more]].to_numpy()
        years = exposure and data[exposure].to_numpy()
        return lambda: SingleIndexModel(y, x, exposure=years, **options).fit(n_jobs=1)

    return prepare


def estimator(outcome: str, exposure: str | None = None, **options: Any) -> Job:
    def prepare(data: pd.DataFrame) -> Call:
        kind = SingleIndexClassifier if outcome == "event" else SingleIndexRegressor
        given = {"exposure": data[exposure].to_numpy()} if exposure else {}
        x, y = data[COLUMNS].to_numpy(), data[outcome].to_numpy()
        return lambda: kind(n_jobs=1, **options).fit(x, y, **given).results_

    return prepare


def fits(outcome: str, **options: Any) -> dict[str, Job]:
    """One model through all three interfaces."""
    return {
        "formula": formula(f"{outcome} ~ {X}", **options),
        "arrays": arrays(outcome, **options),
        "scikit-learn": estimator(outcome, **options),
    }


def after(jobs: dict[str, Job], method: str, /, *arguments: Any, **options: Any) -> dict[str, Job]:
    """The first call of a `method` of fresh results."""

    def prepare(job: Job, data: pd.DataFrame) -> Call:
        return partial(getattr(job(data)(), method), *arguments, **options)

    return {interface: partial(prepare, job) for interface, job in jobs.items()}


def peer(function: Callable[..., Any], *arguments: Any) -> Job:
    return lambda data: partial(function, *arguments, data)


def pyfixest(text: str, data: pd.DataFrame) -> Any:
    return importlib.import_module("pyfixest").feols(text, data, vcov="hetero").se()


def linearmodels(text: str, data: pd.DataFrame) -> Any:
    return importlib.import_module("linearmodels.iv").IV2SLS.from_formula(text, data).fit().std_errors


def heckman(data: pd.DataFrame) -> Any:
    """Both steps, with errors that ignore the first."""
    index = smf.probit(f"seen ~ z + {X}", data).fit(disp=0).fittedvalues
    ratio = stats.norm.pdf(index) / stats.norm.cdf(index)
    return smf.ols(f"y_seen ~ ratio + {X}", data.assign(ratio=ratio)).fit(cov_type="HC1").bse


def ordered_logit(data: pd.DataFrame) -> Any:
    return OrderedModel(data.grade, data[COLUMNS], distr="logit").fit(method="bfgs", disp=0).bse


def logit_effects(data: pd.DataFrame) -> Call:
    return sm.Logit(data.event, sm.add_constant(data[COLUMNS])).fit(disp=0).get_margeff


def features() -> dict[str, dict[str, Job]]:
    """The jobs by feature, then by interface or linear tool."""
    binary, counts = fits("event"), fits("visits", family=sm.families.Poisson(), exposure="years")
    one = {"formula": binary["formula"]}
    ordered = {"formula": formula(f"grade ~ {X}"), "arrays": arrays("grade")}
    instrument = {"formula": formula(f"y ~ [d ~ z] + {X}")}
    return {
        "Plain fit": fits("y_plain"),
        "Binary outcome": binary,
        "Counts with an exposure": counts,
        "Fixed effects, ten rows each": {
            "formula": formula(f"y_plain ~ {X} | unit"),
            "pyfixest": peer(pyfixest, f"y_plain ~ {X} | unit"),
        },
        "One smooth term": fits("y_curved", smooth=[1]),
        "`smooth=True`": fits("y_curved", smooth=True),
        "An instrument": instrument
        | {
            "formula, `link_df=2`": formula(f"y ~ [d ~ z] + {X}", 2),
            "pyfixest": peer(pyfixest, f"y ~ {X} + [d ~ z]"),
            "linearmodels": peer(linearmodels, f"y ~ 1 + [d ~ z] + {X}"),
        },
        "An instrument for a dummy": {"formula": formula(f"y_took ~ [took ~ z] + {X}")},
        "Sample selection": {
            "formula": formula(f"y_seen ~ {X}", observed=f"seen ~ z + {X}"),
            "statsmodels": peer(heckman),
        },
        "Five ordered levels": ordered | {"statsmodels": peer(ordered_logit)},
        "`get_margeff`": after(binary, "get_margeff") | {"statsmodels": logit_effects},
        "Effects at the means": after(one, "get_margeff", "mean"),
        "Effects at three values": after(one, "get_margeff", {"x0": [-1, 0, 1]}),
        "Effects in five groups": after(one, "get_margeff", by="region"),
        "Elasticities": after(one, "get_margeff", method="eyex"),
        "Effects, with an instrument": after(instrument, "get_margeff"),
        "Effects, ordered": after({"formula": ordered["formula"]}, "get_margeff"),
        "Average prediction": after(binary, "get_prediction", average=True),
        "`treatment_effect`": after(
            {"formula": formula(f"y_treated ~ treated + {X}")}, "treatment_effect", "treated"
        )
        | after({"arrays": arrays("y_treated", "treated")}, "treatment_effect", f"x{len(COLUMNS) + 1}"),
    }


def milliseconds(job: Job, data: pd.DataFrame, budget: float = 0.3) -> float:
    """The median of the runs that start within `budget` seconds. Each is prepared anew, as results cache."""
    times: list[float] = []
    start = time.perf_counter()
    while not times or time.perf_counter() - start < budget:
        times.append(seconds(job(data), warm_up=False, budget=0))
    return 1000 * statistics.median(times)


def timings(most: int, only: str = "") -> pd.DataFrame:
    frames, rows = [draw(most // each) for each in (100, 10, 1)], []
    formula(f"event ~ {X}")(frames[-1])().get_margeff()  # long data have kernels of their own to load
    for feature, jobs in features().items():
        for interface, job in jobs.items() if only in feature else ():
            job(frames[0])()
            times = np.array([milliseconds(job, data) for data in frames])
            cells = {f"{len(data):,} rows": figure(each) for data, each in zip(frames, times, strict=True)}
            growth = (times[1:] / times[:-1]).max()
            rows.append({"Feature": feature, "Through": interface, **cells, "Growth": growth})
    return pd.DataFrame(rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="of the longest data")
    parser.add_argument("--only", default="", help="the features whose name holds this text")
    args = parser.parse_args()
    with threadpool_limits(1):
        table = timings(args.rows, args.only)
    note = (
        f"Milliseconds on one core, for {len(COLUMNS)} columns. Effects and predictions are timed apart from "
        "their fit. Growth is the larger of the two factors for ten times the rows. The other packages fit "
        "the linear model: 2SLS, Heckman's two steps, and the ordered or binary logit."
    )
    packages = ["statsmodels", "pyfixest", "linearmodels"]
    write_table(table, args.out, "features", packages=packages, note=note, digits=1)


if __name__ == "__main__":
    main()
