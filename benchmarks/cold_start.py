"""Time imports and first fits, each in a new process."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import semiparsim

_IMPORT = "from semiparsim import SingleIndexModel"
_DATA = f"{_IMPORT}; from semiparsim.simulate import Design; data = Design(p=50).draw(0)"
_FIT = "SingleIndexModel(data.endog, data.exog).fit().summary()"


def cold_start_seconds() -> dict[str, float]:
    """Each step's time."""
    with tempfile.TemporaryDirectory() as folder:
        cache = {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        return {
            "Import, after `statsmodels.api`": _time("import statsmodels.api", _IMPORT, {}, 3),
            "Import alone": _time("pass", _IMPORT, {}, 3),
            "First fit, empty cache": _time(_DATA, _FIT, cache),
            "First fit in a later process": _time(_DATA, _FIT, cache, 3),
            "First fit, no writable cache": _time(_DATA, _FIT, without_cache(Path(folder))),
        }


def _time(setup: str, statement: str, variables: dict[str, str], runs: int = 1) -> float:
    script = (
        f"import time; {setup}; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    command = [sys.executable, "-P", "-c", script]
    outputs = [subprocess.check_output(command, env=os.environ | variables) for _ in range(runs)]
    return statistics.median(float(output.split()[-1]) for output in outputs)


def without_cache(folder: Path) -> dict[str, str]:
    """A copy of the package with a file wherever a cache folder would go, which stops root as well."""
    copy = folder / "semiparsim"
    shutil.copytree(Path(semiparsim.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    blocked = str(copy / "__pycache__")
    return {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": blocked, "XDG_CACHE_HOME": blocked}
