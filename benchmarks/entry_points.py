"""Every call that users make, set up on one simulated data set."""

from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from semiparsim import SingleIndexModel, pilots, screen
from semiparsim.simulate import Design

Calls = dict[str, Callable[[], object]]


def entry_points(n: int, p: int) -> Calls:
    """The calls by their labels, in the order of the table."""
    design = Design("II", "ar", p=p, n=n)
    data = design.draw(0)
    y, x = data.endog, data.exog
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return _fits(frame, design) | _pilots(SingleIndexModel(y, x), design) | _results(frame) | _screens(y, x)


def _fits(frame: pd.DataFrame, design: Design) -> Calls:
    y, x, rows = frame.y.to_numpy(), frame.drop(columns="y").to_numpy(), np.arange(design.n)

    def fit(
        model: dict | None = None, endog: np.ndarray = y, exog: np.ndarray = x, **options: object
    ) -> object:
        return SingleIndexModel(endog, exog, **model or {}).fit(**options).bse

    calls = {
        "Fit, arrays": fit,
        "Fit, formula": lambda: SingleIndexModel.from_formula("y ~ .", frame).fit().bse,
        "Fit, liu-tao": partial(fit, method="liu-tao"),
        "Fit, weights": partial(fit, {"weights": 1 + rows % 3}),
        "Fit, a linear term": partial(fit, {"linear": [5]}),
        "Fit, nonrobust": partial(fit, cov_type="nonrobust"),
        "Fit, HC0": partial(fit, cov_type="HC0"),
        "Fit, cluster": partial(fit, cov_type="cluster", cov_kwds={"groups": rows // 5}),
        "Fit, two-way cluster": partial(fit, cov_type="cluster", cov_kwds={"groups": [rows // 5, rows % 50]}),
        "Fit, HAC": partial(fit, cov_type="HAC", cov_kwds={"maxlags": 4}),
    }
    for outcome in ("binary", "count", "gamma", "spending"):
        data = Design("tanh", "ar", p=design.p, n=design.n, outcome=outcome).draw(0)
        calls[f"Fit, {type(data.family).__name__}"] = partial(
            fit, {"family": data.family}, data.endog, data.exog
        )
    return calls


def _pilots(model: SingleIndexModel, design: Design) -> Calls:
    named = {name: name for name in ("copula", "sir", "monotone", "gaussian", "lasso", "second-order")}
    others = {
        "KnownScore": pilots.KnownScore(design.distribution.score),
        "Screened": pilots.Screened(size=10),
    }
    return {f"Pilot, {name}": partial(model.fit_pilot, pilot) for name, pilot in (named | others).items()}


def _results(frame: pd.DataFrame) -> Calls:
    results = SingleIndexModel.from_formula("y ~ .", frame).fit()

    def draw(plot: Callable[[], plt.Figure]) -> None:
        figure = plot()
        figure.canvas.draw()
        plt.close(figure)

    return {
        "`summary`": lambda: str(results.summary()),
        "`cov_params`": results.cov_params,
        "`normalize`": lambda: results.normalize("unit").bse,
        "`wald_test_terms`": results.wald_test_terms,
        "`multipletests`": results.multipletests,
        "Romano-Wolf": partial(results.multipletests, method="romano-wolf"),
        "Simultaneous intervals": partial(results.conf_int, simultaneous=True),
        "`get_margeff`": lambda: results.get_margeff().bse,
        "`predict`": partial(results.predict, frame),
        "`get_prediction`": lambda: results.get_prediction(frame).conf_int(),
        "`test_linearity`": results.test_linearity,
        "`test_specification`": results.test_specification,
        "`plot_link`, drawn": partial(draw, results.plot_link),
        "`plot_coefficients`, drawn": partial(draw, results.plot_coefficients),
    }


def _screens(y: np.ndarray, x: np.ndarray) -> Calls:
    calls = {f"Screen, {method}": partial(screen, y, x, method=method) for method in ("sis", "isis", "dc")}
    return calls | {"Screen, cdc": partial(screen, y, x[:, :-1], x[:, -1])}
