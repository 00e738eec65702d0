"""Run the README's example, and replace the summary and the picture that follow it."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"```python\n(?P<code>.*?)```\s*```text\n(?P<output>.*?)```", re.DOTALL)


def main() -> None:
    readme = DOCS.parent / "README.md"
    text = readme.read_text(encoding="utf-8")
    example = EXAMPLE.search(text)
    plt.switch_backend("agg")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(example["code"], {})
    start, end = example.span("output")
    readme.write_text(text[:start] + printed.getvalue() + text[end:], encoding="utf-8")
    plt.savefig(DOCS / "results" / "readme.png", dpi=100)


if __name__ == "__main__":
    main()
