"""Time semiparsim beside its peers, on the same data and one core.

The Python peers come with the extra "bench". The R peers need Rscript on the PATH.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import PythonPeer, RPeer, dcor_loop, desparsified_lasso, kendall_pairs
from benchmarks.report import make_parser, write_table
from benchmarks.timing import figure, seconds
from semiparsim import SingleIndexModel, screen, stats
from semiparsim.simulate import Design

CDC_BANDWIDTH = 0.5


def regression(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    data = Design("II", "ar", p=p, n=n).draw(0)
    return np.ascontiguousarray(data.exog), data.endog


def with_confounder(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """The last column is the one to condition on."""
    return regression(n, p + 1)


def correlation_and_bound(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """The copula pilot's problem: its correlation matrix, and CLIME's bound in place of an outcome."""
    return np.sin(np.pi / 2 * stats.kendall_matrix(regression(n, p)[0])), np.array([np.sqrt(np.log(p) / n)])


@dataclass(frozen=True)
class Work:
    name: str
    call: Callable[[np.ndarray, np.ndarray], object]
    data: Callable[[int, int], tuple[np.ndarray, np.ndarray]] = regression


FIT = Work("Fit with all errors", lambda x, y: SingleIndexModel(y, x).fit().bse)
SIR = Work("Lasso-SIR pilot", lambda x, y: SingleIndexModel(y, x).fit_pilot("sir").params)
KENDALL = Work("Kendall matrix", lambda x, _: stats.kendall_matrix(x))
CLIME = Work("CLIME", lambda matrix, bound: stats.clime(matrix, bound[0]), correlation_and_bound)
DC = Work("DC screen", lambda x, y: screen(y, x, method="dc"))
CDC = Work(
    "CDC screen", lambda x, y: screen(y, x[:, :-1], x[:, -1], bandwidth=CDC_BANDWIDTH), with_confounder
)

HIDIMSTAT = PythonPeer("hidimstat", desparsified_lasso)
DCOR = PythonPeer("dcor", dcor_loop)
SCIPY = PythonPeer("scipy", kendall_pairs)
NP = RPeer("np", "npindex(npindexbw(xdat = data.frame(x), ydat = y), gradients = TRUE)")
MAVE = RPeer("MAVE", 'mave.compute(x, y, method = "meanMAVE", max.dim = 1)')
LASSO_SIR = RPeer("LassoSIR", "LassoSIR(x, y, H = 10, no.dim = 1, screening = FALSE)")
PCAPP = RPeer("pcaPP", "cor.fk(x)")
FASTCLIME = RPeer("fastclime", "fastclime(x, lambda.min = y)")
CDCSIS = RPeer("cdcsis", f"cdcsis(x[, -ncol(x)], y, x[, ncol(x)], width = {CDC_BANDWIDTH**2}, threshold = 2)")

# For each table: the work, the peer, n and p.
TABLES = {
    "speed": [
        (FIT, HIDIMSTAT, 500, 200),
        (FIT, HIDIMSTAT, 500, 800),
        (FIT, HIDIMSTAT, 500, 1000),
        (FIT, NP, 500, 10),
        (FIT, MAVE, 500, 50),
    ],
    "speed-parts": [
        (SIR, LASSO_SIR, 500, 1000),
        (KENDALL, PCAPP, 500, 200),
        (KENDALL, PCAPP, 500, 1000),
        (KENDALL, PCAPP, 5000, 200),
        (KENDALL, SCIPY, 500, 100),
        (CLIME, FASTCLIME, 500, 200),
        (CLIME, FASTCLIME, 500, 500),
        (CLIME, FASTCLIME, 500, 1000),
        (DC, DCOR, 200, 5000),
        (DC, DCOR, 20_000, 100),
        (CDC, CDCSIS, 200, 1000),
        (CDC, CDCSIS, 500, 100),
    ],
}


def compare(work: Work, peer: PythonPeer | RPeer, n: int, p: int) -> dict[str, object] | None:
    """None if the peer is not installed."""
    x, y = work.data(n, p)
    if (theirs := peer.time(x, y)) is None:
        print(f"Skipped {peer.package}, which is not installed.")
        return None
    ours = seconds(lambda: work.call(x, y), budget=1)
    return {
        "work": work.name,
        "n": f"{n:,}",
        "p": f"{p:,}",
        "semiparsim (s)": figure(ours),
        "peer": f"{'R ' * isinstance(peer, RPeer)}{peer.package} {theirs.version}",
        "peer (s)": figure(theirs.seconds),
        "speed-up": f"{figure(theirs.seconds / ours)}x",
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that everything runs")
    args = parser.parse_args()
    for name in [args.only] if args.only else TABLES:
        with threadpool_limits(1):
            rows = [
                compare(work, peer, *((n // 5, max(p // 10, 2)) if args.quick else (n, p)))
                for work, peer, n, p in TABLES[name]
            ]
        if rows := [row for row in rows if row]:
            write_table(pd.DataFrame(rows), args.out, name, note="Wall time on one core, after warm-up.")


if __name__ == "__main__":
    main()
