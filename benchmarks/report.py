"""The flags that all benchmarks share, and the Markdown tables that they write."""

import argparse
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import pandas as pd

import semiparsim

_PACKAGES = ("numpy", "scipy", "numba")


def make_parser(description: str | None, *, replications: int | None = None) -> argparse.ArgumentParser:
    """A parser with ``--out``, and for a Monte Carlo study ``--replications``, ``--seed`` and ``--jobs``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "results")
    if replications is not None:
        parser.add_argument("--replications", type=int, default=replications)
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--jobs", type=int, default=-1)
    return parser


def write_table(
    table: pd.DataFrame,
    out: Path,
    name: str,
    *,
    packages: Iterable[str] = (),
    note: str = "",
    digits: int = 3,
) -> None:
    """Print `table`, without its index, and write it to ``out/name.md`` with how it was measured."""
    cells = table.map(lambda value: _cell(value, digits))
    rows = [list(map(str, table.columns)), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    versions = ", ".join(f"{package} {version(package)}" for package in (*_PACKAGES, *packages))
    source = (
        f"Measured by `{_command()}` on {_hardware()}, with Python {platform.python_version()}, "
        f"semiparsim {semiparsim.__version__}, {versions}."
    )
    text = f"{lines}\n\n{f'{note} {source}'.strip()}\n"
    out.mkdir(parents=True, exist_ok=True)
    (out / f"{name}.md").write_text(text, encoding="utf-8")
    print(text)


def _cell(value: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.{digits}f}" if isinstance(value, float) else str(value).replace("|", r"\|")


def _command() -> str:
    module = sys.modules["__main__"].__spec__
    _, arguments = make_parser(None).parse_known_args()  # without --out, which is a local path
    return shlex.join(["python", "-m", module.name if module else Path(sys.argv[0]).stem, *arguments])


def _hardware() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return f"{model[1] if model else platform.machine()} ({os.cpu_count()} cores, {platform.system()})"
