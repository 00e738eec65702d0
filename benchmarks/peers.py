"""Time other packages on given data. Each peer returns None if it is not installed."""

import importlib.metadata
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.timing import seconds

_NOT_INSTALLED = 9

# Like `seconds`, but a first run that takes long is not repeated: R compiles nothing worth a warm-up.
_R_SCRIPT = """
if (!requireNamespace("{package}", quietly = TRUE)) quit(status = {missing})
suppressMessages(library({package}))
x <- matrix(readBin("x", "double", {rows} * {columns}), {rows}, {columns}, byrow = TRUE)
y <- readBin("y", "double", {rows})
set.seed(0)
run <- function() system.time({call})[["elapsed"]]
times <- run()
if (times < 1) times <- replicate(3, run())
cat("\\n", median(times), format(packageVersion("{package}")))
"""


class Timing(NamedTuple):
    seconds: float
    version: str


@dataclass(frozen=True)
class RPeer:
    """An R expression in the matrix ``x`` and the vector ``y``."""

    package: str
    call: str

    def time(self, x: np.ndarray, y: np.ndarray) -> Timing | None:
        if shutil.which("Rscript") is None:
            return None
        rows, columns = x.shape
        script = _R_SCRIPT.format(missing=_NOT_INSTALLED, rows=rows, columns=columns, **vars(self))
        one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with tempfile.TemporaryDirectory() as folder:
            x.tofile(Path(folder, "x"))
            y.tofile(Path(folder, "y"))
            Path(folder, "peer.R").write_text(script)
            done = subprocess.run(["Rscript", "peer.R"], cwd=folder, env=one_core, stdout=subprocess.PIPE)
        if done.returncode == _NOT_INSTALLED:
            return None
        done.check_returncode()
        elapsed, version = done.stdout.split()[-2:]
        return Timing(float(elapsed), version.decode())


@dataclass(frozen=True)
class PythonPeer:
    """A function of ``x`` and ``y``."""

    package: str
    call: Callable[[np.ndarray, np.ndarray], object]

    def time(self, x: np.ndarray, y: np.ndarray) -> Timing | None:
        try:
            version = importlib.metadata.version(self.package)
        except importlib.metadata.PackageNotFoundError:
            return None
        self.call(x[:100, :10], y[:100])
        return Timing(seconds(lambda: self.call(x, y), warm_up=False, budget=2), version)


def desparsified_lasso(x: np.ndarray, y: np.ndarray) -> Any:
    from hidimstat import DesparsifiedLasso

    peer = DesparsifiedLasso(random_state=0)
    peer.fit_importance(x, y)
    return peer


def dcor_loop(x: np.ndarray, y: np.ndarray) -> object:
    """A plain loop is dcor's fastest way through many columns."""
    import dcor

    return [dcor.distance_correlation_sqr(column, y) for column in np.ascontiguousarray(x.T)]


def kendall_pairs(x: np.ndarray, _: np.ndarray) -> object:
    from scipy.stats import kendalltau

    return [kendalltau(x[:, j], x[:, k]) for j in range(x.shape[1]) for k in range(j)]
