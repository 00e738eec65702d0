"""Renew the output and the picture of the examples that the manual's build does not run."""

import argparse
import contextlib
import io
import re
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
PAGES = (DOCS.parent / "README.md", DOCS / "examples" / "pension.md")
EXAMPLE = re.compile(r"(?P<head>```py(?:thon)?\n(?P<code>[^`]*)```\s*```text\n)[^`]*```")


def with_new_output(namespace: dict[str, object], example: re.Match[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(example["code"], namespace)
    return f"{example['head']}{printed.getvalue()}```"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds the CSV files")
    plt.switch_backend("agg")
    with contextlib.chdir(parser.parse_args().data):
        for page in PAGES:
            text = EXAMPLE.sub(partial(with_new_output, {}), page.read_text(encoding="utf-8"))
            page.write_text(text, encoding="utf-8")
            plt.savefig(DOCS / "results" / f"{page.stem.lower()}.png", dpi=100)
            plt.close("all")


if __name__ == "__main__":
    main()
