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

# The work, the peer, n, p, and the speed-up that the project aims for.
CASES = [
    (FIT, HIDIMSTAT, 500, 200, 2),
    (FIT, HIDIMSTAT, 500, 800, 10),
    (FIT, HIDIMSTAT, 500, 1000, 10),
    (FIT, NP, 500, 10, 1000),
    (FIT, MAVE, 500, 50, 50),
    (SIR, LASSO_SIR, 500, 1000, 2),
    (KENDALL, PCAPP, 500, 200, 20),
    (KENDALL, PCAPP, 500, 1000, 20),
    (KENDALL, PCAPP, 5000, 200, 3),
    (KENDALL, SCIPY, 500, 100, None),
    (CLIME, FASTCLIME, 500, 200, 100),
    (CLIME, FASTCLIME, 500, 500, 200),
    (CLIME, FASTCLIME, 500, 1000, 200),
    (DC, DCOR, 200, 5000, 5),
    (DC, DCOR, 20_000, 100, 2),
    (CDC, CDCSIS, 200, 1000, 50),
    (CDC, CDCSIS, 500, 100, 50),
]


def compare(work: Work, peer: PythonPeer | RPeer, n: int, p: int, goal: int | None) -> dict[str, object]:
    x, y = work.data(n, p)
    ours, theirs = seconds(lambda: work.call(x, y), budget=1), peer.time(x, y)
    language = "R " if isinstance(peer, RPeer) else ""
    return {
        "work": work.name,
        "n": f"{n:,}",
        "p": f"{p:,}",
        "semiparsim (s)": figure(ours),
        "peer": f"{language}{peer.package} {theirs.version if theirs else ''}".strip(),
        "peer (s)": figure(theirs.seconds) if theirs else "skipped",
        "speed-up": f"{figure(theirs.seconds / ours)}x" if theirs else "",
        "goal": f"{goal}x" if goal else "",
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--peers", nargs="+", choices=sorted({case[1].package for case in CASES}))
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that everything runs")
    args = parser.parse_args()
    with threadpool_limits(1):
        rows = [
            compare(work, peer, *((n // 5, max(p // 10, 2), None) if args.quick else (n, p, goal)))
            for work, peer, n, p, goal in CASES
            if args.peers is None or peer.package in args.peers
        ]
    write_table(pd.DataFrame(rows), args.out, "speed", note="Wall time on one core, after warm-up.")


if __name__ == "__main__":
    main()
