"""The default fit beside a cross-validated lasso and a fit that is told the support."""

from argparse import Namespace

import numpy as np
import pandas as pd

from semiparsim.simulate import Design, SingleIndex, cross_validated_lasso, monte_carlo

_LARGEST = 5


def told_the_support(design: Design) -> SingleIndex:
    """Unshrunk least squares on the columns that matter; of coefficients that decay, on the largest five."""
    columns = np.flatnonzero(design.truth.unit)[: _LARGEST if design.coefficients == "decay" else None]
    return SingleIndex(columns=columns.tolist(), keep=list(range(len(columns))))


def compare(name: str, options: Namespace) -> pd.DataFrame:
    """Every replication's measures, indexed by the estimator: "default", "lasso" or "told"."""
    design = Design.from_name(name)
    estimators = {"default": SingleIndex(), "lasso": cross_validated_lasso, "told": told_the_support(design)}
    runs = monte_carlo(
        {name: design},
        estimators,
        replications=options.replications,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    return runs.set_index("estimator").drop(columns=["design", "replication"])


def ratio(runs: pd.DataFrame, measure: str, other: str) -> float:
    """The default's mean `measure` over that of the `other` estimator."""
    return runs.loc["default", measure].mean() / runs.loc[other, measure].mean()
