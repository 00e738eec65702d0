"""``python -m semiparsim``: fit the RAND Health Insurance Experiment and print the results."""

import argparse

import semiparsim
from semiparsim import datasets

_FALSE_DISCOVERY_RATE = 0.1


def main(arguments: list[str] | None = None) -> None:
    """Print the summary, and the Benjamini-Hochberg discoveries."""
    parser = argparse.ArgumentParser(
        prog="python -m semiparsim",
        description="Fit a single-index model of medical spending in the RAND Health Insurance Experiment.",
    )
    parser.add_argument("--version", action="version", version=f"semiparsim {semiparsim.__version__}")
    parser.parse_args(arguments)

    model = semiparsim.SingleIndexModel.from_formula(datasets.RANDHIE_FORMULA, datasets.load_randhie())
    results = model.fit(cov_type="cluster", cov_kwds={"groups": "zper"})  # people are seen for several years
    tests = results.multipletests(alpha=_FALSE_DISCOVERY_RATE, method="fdr_bh")
    discoveries = tests[tests["reject"]].drop(columns="reject").sort_values("pvalue")
    print(f"RAND Health Insurance Experiment\n{datasets.RANDHIE_FORMULA}\n")
    print(results.summary())
    print(
        f"\nBenjamini-Hochberg discoveries at a false discovery rate of {_FALSE_DISCOVERY_RATE:.0%}: "
        f"{len(discoveries)} of {len(tests)}"
    )
    print(discoveries.to_string(float_format="{:.2g}".format))


if __name__ == "__main__":
    main()
