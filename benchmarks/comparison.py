"""Run estimators on the same data sets; above all the default beside a lasso and a fit told the support."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim.simulate import Design, SingleIndex, cross_validated_lasso, monte_carlo

_LARGEST = 5


def run_study(designs: Any, estimators: dict[str, Any], options: Namespace, count: int = 0) -> pd.DataFrame:
    """`monte_carlo` under the command line's flags, with `count` replications if that is given."""
    replications = count or options.replications
    return monte_carlo(
        designs, estimators, replications=replications, random_state=options.seed, n_jobs=options.jobs
    )


def told_the_support(design: Design) -> SingleIndex:
    """Unshrunk least squares on the columns that matter; of coefficients that decay, on the largest five."""
    columns = np.flatnonzero(design.truth.unit)[: _LARGEST if design.coefficients == "decay" else None]
    return SingleIndex(columns=columns.tolist(), keep=list(range(len(columns))))


def compare(design: Design, options: Namespace) -> pd.DataFrame:
    """Every replication's measures, indexed by the estimator: "default", "lasso" or "told"."""
    estimators = {"default": SingleIndex(), "lasso": cross_validated_lasso, "told": told_the_support(design)}
    return (
        run_study(design, estimators, options).set_index("estimator").drop(columns=["design", "replication"])
    )


def ratio(runs: pd.DataFrame, measure: str, other: str) -> float:
    """The default's mean `measure` over that of the `other` estimator."""
    return runs.loc["default", measure].mean() / runs.loc[other, measure].mean()
