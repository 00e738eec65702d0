"""Coverage with families, weights and clusters, and the size and power of the specification tests."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.comparison import run_study
from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers
from semiparsim.simulate import Design, Draw, SingleIndex

COVERED = (
    "binary-ar-five-10",
    "binary-normal-five-40-n1000",
    "count-ar-five-40",
    "II-ar-five-40-weighted",
    "count-normal-five-10-weighted",
    "II-ar-five-40-clusters50",
    "linear-ar-five-10-n1000-clusters50",
    "linear-ar-five-40-clusters50",
    "binary-ar-five-10-n1000-clusters50",
    "binary-ar-five-40-n1000-clusters50",
)
COLUMNS = {
    "coverage_nonzero": "coefficients, non-zero",
    "coverage_zero": "coefficients, zero",
    "effect_coverage_nonzero": "effects, non-zero",
    "effect_coverage_zero": "effects, zero",
}

# The test, the design, the size of a product x1 x3 added to the outcome, and whether the null holds.
TESTED = (
    ("test_linearity", "linear-ar-five-10", 0, True),
    ("test_linearity", "linear-skew-five-100-hetero", 0, True),
    ("test_linearity", "linear-ar-five-10-binary", 0, True),
    ("test_linearity", "linear-ar-five-10-clusters50", 0, True),
    ("test_linearity", "linear-skew-five-10-n100-hetero", 0, True),
    ("test_linearity", "linear-skew-five-10-hetero-clusters50", 0, True),
    ("test_linearity", "tanh-ar-five-10", 0, False),
    ("test_linearity", "II-ar-five-100", 0, False),
    ("test_linearity", "binary-ar-five-10", 0, False),
    ("test_specification", "II-ar-five-10", 0, True),
    ("test_specification", "tanh-skew-five-100-hetero", 0, True),
    ("test_specification", "binary-ar-five-10", 0, True),
    ("test_specification", "II-ar-five-10-clusters50", 0, True),
    ("test_specification", "II-ar-five-10", 0.2, False),
    ("test_specification", "II-ar-five-10", 0.4, False),
    ("test_specification", "II-ar-five-100", 0.4, False),
)


def coverage(options: Namespace) -> pd.DataFrame:
    """How often 95% intervals cover the coefficients and the average marginal effects."""
    runs = run_study(COVERED, {"default": SingleIndex(effects=True)}, options)
    return runs.groupby("design", sort=False)[list(COLUMNS)].mean().rename(columns=COLUMNS).reset_index()


def with_product(data: Draw, size: float) -> Draw:
    return replace(data, endog=data.endog + size * data.exog[:, 0] * data.exog[:, 2])


def pvalue(case: tuple[str, Design, float], seed: tuple[int, ...]) -> float:
    test, design, product = case
    data = with_product(design.draw(np.random.default_rng(seed)), product)
    errors = {} if data.groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": data.groups}}
    results = SingleIndexModel(data.endog, data.exog, family=data.family).fit(targets=[0], **errors)
    return getattr(results, test)().pvalue


def tests(options: Namespace) -> pd.DataFrame:
    """How often each test rejects at the 5% level."""
    rows = []
    for place, (test, name, product, holds) in enumerate(TESTED):
        seeds = [(options.seed, place, number) for number in range(options.replications)]
        case = (test, Design.from_name(name), product)
        pvalues = Workers(options.jobs).map(pvalue, case, seeds, label=name, prefer="processes")
        rows.append(
            {
                "test": f"`{test}`",
                "design": f"{name}, plus {product} x1 x3" if product else name,
                "measures": "size" if holds else "power",
                "rejections": np.mean(np.array(pvalues) < 0.05),
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    sections: dict[str, Callable[[Namespace], pd.DataFrame]] = {"coverage": coverage, "tests": tests}
    parser = make_parser(__doc__, replications=500)
    parser.add_argument("--only", choices=sections)
    options = parser.parse_args()
    for name, section in sections.items():
        if options.only in (None, name):
            note = f"{section.__doc__} {options.replications} replications."
            write_table(section(options), options.out, f"applied-{name}", note=note)


if __name__ == "__main__":
    main()
