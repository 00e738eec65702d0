"""Time what has no peer: every entry point, growth, very large inputs, cold starts and two cores."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.cold_start import cold_start_seconds
from benchmarks.entry_points import entry_points
from benchmarks.report import make_parser, write_table
from benchmarks.timing import figure, peak_bytes, seconds
from semiparsim import SingleIndexModel, screen
from semiparsim.simulate import Design, Draw, monte_carlo

Rows = Iterator[dict[str, object]]

TARGETS = list(range(10))


def draw(args: Namespace, n: int, p: int) -> Draw:
    if args.quick:
        n, p = max(n // 20, 200), max(p // 20, 20)
    return Design("II", "ar", p=p, n=n).draw(0)


def fit(data: Draw, **options: object) -> object:
    return SingleIndexModel(data.endog, data.exog).fit(**options).bse


def dc_screen(data: Draw, **options: object) -> object:
    return screen(data.endog, data.exog, method="dc", **options)


def cdc_screen(data: Draw, **options: object) -> object:
    return screen(data.endog, data.exog[:, :-1], data.exog[:, -1], **options)


def shape(data: Draw) -> str:
    return "{:,} x {:,}".format(*data.exog.shape)


def calls(args: Namespace) -> Rows:
    """Seconds on one core, after warm-up. The last two columns compare the two largest inputs."""
    sizes = [(200, 10), (300, 20), (3000, 20)] if args.quick else [(500, 20), (5000, 50), (50_000, 50)]
    inputs = {f"{n:,} x {p}": entry_points(n, p) for n, p in sizes}
    for label in next(iter(inputs.values())):
        small, medium, long = (of[label] for of in inputs.values())
        small()
        memory = peak_bytes(long) / peak_bytes(medium)
        times = [seconds(call, warm_up=False, budget=0.3) for call in (small, medium, long)]
        yield {
            "call": label,
            **dict(zip(inputs, map(figure, times), strict=True)),
            "time grows": f"{times[2] / times[1]:.1f}x",
            "memory grows": f"{memory:.1f}x",
        }


def large(args: Namespace) -> Rows:
    """Peak memory counts the data and all that Python and NumPy allocate."""
    cases = [
        ("Fit with all errors", 1_000_000, 100, fit, 2),
        ("Fit with ten targets", 500, 100_000, partial(fit, targets=TARGETS), 1),
        ("CDC screen", 5000, 1000, cdc_screen, 1),
    ]
    for name, n, p, work, cores in cases:
        work(draw(args, 500, 300))
        data = draw(args, n, p)
        with threadpool_limits(cores):
            yield {"work": name, "n x p": shape(data), "cores": cores} | _cost(
                partial(work, data, n_jobs=cores), data.exog.nbytes
            )
    yield from _riboflavin(args.data / "riboflavin.csv.gz")


def _riboflavin(path: Path) -> Rows:
    row = {"work": "riboflavin, `y ~ .`, all errors", "n x p": "71 x 4,088", "cores": 1}
    if not path.exists():
        yield row | {"seconds": "skipped"}
        return
    frame = pd.read_csv(path)
    yield row | _cost(lambda: SingleIndexModel.from_formula("y ~ .", frame).fit().bse, 8 * frame.size)


def _cost(call: Callable[[], object], data_bytes: int) -> dict[str, object]:
    peak = data_bytes + peak_bytes(call)  # a run of its own, since tracing slows it
    return {
        "seconds": figure(seconds(call, warm_up=False)),
        "peak (MB)": figure(peak / 1e6),
        "times the data": f"{peak / data_bytes:.1f}",
    }


def cold(_: Namespace) -> Rows:
    """Each step runs in a new process. The fits have n = 500 and p = 50, and include the summary."""
    for step, elapsed in cold_start_seconds().items():
        yield {"step": step, "seconds": figure(elapsed)}


def cores(args: Namespace) -> Rows:
    """After warm-up, with `n_jobs` and the BLAS threads both 1, then both 2."""
    sizes = [(500, 4000), (500, 30_000), (2000, 30_000), (500, 1600)]
    wide, wider, long, confounded = (draw(args, n, p) for n, p in sizes)
    replications = 4 if args.quick else 200
    works = {
        f"Fit with all errors, {shape(wide)}": partial(fit, wide),
        f"Fit with ten targets, {shape(wider)}": partial(fit, wider, targets=TARGETS),
        f"DC screen, {shape(long)}": partial(dc_screen, long),
        f"CDC screen, {shape(confounded)}": partial(cdc_screen, confounded),
        f"Monte Carlo, {replications} fits": partial(
            monte_carlo, "II-ar-five-200", replications=replications
        ),
    }
    for name, work in works.items():
        with threadpool_limits(2):
            two = seconds(partial(work, n_jobs=2), budget=2)
        one = seconds(partial(work, n_jobs=1), warm_up=False, budget=2)
        yield {
            "work": name,
            "one core (s)": figure(one),
            "two (s)": figure(two),
            "speed-up": f"{one / two:.2f}x",
        }


SECTIONS = {section.__name__: section for section in (calls, large, cold, cores)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that everything runs")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds riboflavin.csv.gz")
    args = parser.parse_args()
    for name in args.sections:
        with threadpool_limits(1):
            table = pd.DataFrame(SECTIONS[name](args))
        write_table(table, args.out, f"workloads-{name}", note=SECTIONS[name].__doc__)


if __name__ == "__main__":
    main()
