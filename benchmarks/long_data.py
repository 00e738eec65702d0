"""Long data, from formula to errors: beside the linear tools, on two cores, and on a Dask cluster.

Needs pyfixest, the ``dask`` extra, and 7 GB of temporary disk space.
"""

import importlib
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits

from benchmarks.report import make_parser, write_table
from benchmarks.timing import figure, peak_bytes, seconds
from semiparsim import SingleIndexModel

FAMILIES = {
    "Gaussian": sm.families.Gaussian(),
    "Poisson": sm.families.Poisson(),
    "binary": sm.families.Binomial(),
}
WORKER_BYTES = 1e9
PARTITION_ROWS = 200_000


def draw(rows: int, columns: int = 25, outcome: str = "Gaussian", seed: int = 0) -> pd.DataFrame:
    """Normal columns, of which a fifth are cut into dummies; a curved link; and clusters of 50 rows."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((columns, rows))
    x[-columns // 5 :] = x[-columns // 5 :] > 0.3
    index = np.cos(np.arange(columns)) @ x / np.sqrt(columns / 2)
    curve = np.tanh(index) + 0.3 * index
    if outcome == "Gaussian":
        y = curve + rng.standard_normal(rows)
    else:
        y = (
            rng.poisson(np.exp(curve))
            if outcome == "Poisson"
            else 1.0 * (rng.logistic(size=rows) < 2 * curve)
        )
    frame = pd.DataFrame(x.T, columns=[f"x{j}" for j in range(columns)], copy=False)
    return frame.assign(y=y, firm=rng.integers(rows // 50, size=rows))


def formula_of(data: Any) -> str:
    """The outcome on all the regressors."""
    return "y ~ " + " + ".join(name for name in data.columns if name.startswith("x"))


def ours(data: Any, outcome: str = "Gaussian", errors: str = "robust", **options: Any) -> Any:
    """The default fit, with a free link."""
    options |= {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}} if errors == "clustered" else {}
    return SingleIndexModel.from_formula(formula_of(data), data, family=FAMILIES[outcome]).fit(**options).bse


def statsmodels(data: pd.DataFrame, outcome: str, errors: str) -> Any:
    """OLS or the GLM."""
    options: Any = {"cov_type": "cluster", "cov_kwds": {"groups": data.firm}}
    model = smf.ols if outcome == "Gaussian" else partial(smf.glm, family=FAMILIES[outcome])
    return model(formula_of(data), data).fit(**options if errors == "clustered" else {"cov_type": "HC1"}).bse


def pyfixest(data: pd.DataFrame, outcome: str, errors: str) -> Any:
    """feols, fepois or feglm."""
    peer = importlib.import_module("pyfixest")
    fit = {"Gaussian": peer.feols, "Poisson": peer.fepois, "binary": partial(peer.feglm, family="logit")}[
        outcome
    ]
    return fit(formula_of(data), data, vcov={"CRV1": "firm"} if errors == "clustered" else "hetero").se()


def beside_peers(scale: float) -> Iterator[dict[str, Any]]:
    """On one core."""
    both, tools = ("robust", "clustered"), (ours, statsmodels, pyfixest)
    cases = [(500_000, outcome, both) for outcome in FAMILIES] + [(5_000_000, "Gaussian", both)]
    for rows, outcome, kinds in cases:
        data = draw(int(rows * scale), outcome=outcome)
        for errors in kinds:
            for tool in tools:
                tool(data[:100_000], outcome, errors)
            times = [seconds(partial(tool, data, outcome, errors), warm_up=False, budget=1) for tool in tools]
            yield {
                "Rows": f"{len(data):,}",
                "Outcome": outcome,
                "Errors": errors,
                **dict(
                    zip(
                        ("semiparsim (s)", "statsmodels (s)", "pyfixest (s)"), map(figure, times), strict=True
                    )
                ),
            }


def on_cores(scale: float) -> Iterator[dict[str, Any]]:
    """Time on one core and on two, and memory."""
    for rows, columns, outcome in [
        (500_000, 25, "Gaussian"),
        (5_000_000, 25, "Gaussian"),
        (5_000_000, 25, "Poisson"),
        (5_000_000, 25, "binary"),
        (1_000_000, 100, "Gaussian"),
    ]:
        data = draw(int(rows * scale), columns, outcome)
        peak = peak_bytes(partial(ours, data, outcome))
        one, two = (
            seconds(partial(ours, data, outcome, n_jobs=jobs), warm_up=False, budget=1) for jobs in (1, 2)
        )
        yield {
            "Rows": f"{len(data):,}",
            "Columns": columns,
            "Outcome": outcome,
            "One core (s)": figure(one),
            "Two cores (s)": figure(two),
            "Data (MB)": f"{data.memory_usage().sum() / 1e6:,.0f}",
            "Peak beyond the data (MB)": f"{peak / 1e6:,.0f}",
        }


def on_dask(scale: float, folder: Path) -> Iterator[dict[str, Any]]:
    """Parquet files that hold up to three times the memory of all workers."""
    frames, distributed = importlib.import_module("dask.dataframe"), importlib.import_module("distributed")
    paths: list[Path] = []
    while sum(path.stat().st_size for path in paths) < 3 * 2 * WORKER_BYTES * scale:
        paths.append(folder / f"{len(paths):04}.parquet")
        draw(PARTITION_ROWS, seed=len(paths)).to_parquet(paths[-1], compression=None, use_dictionary=False)
    options = {
        "threads_per_worker": 1,
        "memory_limit": WORKER_BYTES,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    for workers, counts in [(1, [len(paths) // 8]), (2, [len(paths) // 8, len(paths)])]:
        with distributed.Client(n_workers=workers, **options):
            ours(frames.read_parquet(paths[:4]))
            for count in counts:
                call: Callable[[], Any] = partial(ours, frames.read_parquet(paths[:count]))
                yield {
                    "Rows": f"{count * PARTITION_ROWS:,}",
                    "Parquet (GB)": figure(sum(path.stat().st_size for path in paths[:count]) / 1e9),
                    "Workers": workers,
                    "Their memory in all (GB)": figure(workers * WORKER_BYTES / 1e9),
                    "Time (s)": figure(seconds(call, warm_up=False, budget=0)),
                }


def main() -> None:
    """Write the three tables."""
    parser = make_parser(__doc__)
    parser.add_argument(
        "--tables", nargs="+", choices=["peers", "cores", "dask"], default=["peers", "cores", "dask"]
    )
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        tables = {
            "peers": (
                beside_peers(options.scale),
                ["statsmodels", "pyfixest"],
                "25 columns, on one core, from formula to errors. semiparsim fits a free link, with HC3 "
                "errors or the cluster jackknife. The others fit the linear model, with HC1 or CRV1. A "
                "cluster has 50 rows.",
            ),
            "cores": (
                on_cores(options.scale),
                [],
                "From formula to robust errors. Memory is tracemalloc's peak.",
            ),
            "dask": (
                on_dask(options.scale, Path(folder)),
                ["dask"],
                "A Gaussian outcome and 25 columns, from formula to robust errors, on a local cluster whose "
                f"workers have one thread. A partition has {PARTITION_ROWS:,} rows.",
            ),
        }
        for name in options.tables:
            rows, packages, note = tables[name]
            write_table(pd.DataFrame(list(rows)), options.out, f"long-{name}", packages=packages, note=note)


if __name__ == "__main__":
    main()
