"""Influence functions, against what refitting gives when each row's weight is nudged in turn."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

from semiparsim import SingleIndexModel
from semiparsim.data.changes import plan_effects
from semiparsim.effects.average import AverageEffects
from semiparsim.fitting.solver import solve
from semiparsim.fitting.state import Coefficients

N, NUDGE = 240, 1e-3
LOG, PROBIT = sm.families.links.Log(), sm.families.links.Probit()
# The family, the terms outside the link, and the outcome given the data, their index and a generator.
CASES = {
    "curved": (None, (), lambda d, u, rng: 2 * np.tanh(u) + 0.2 * rng.normal(size=N)),
    "linear term": (None, "z", lambda d, u, rng: np.exp(0.7 * u) + d.z + 0.2 * rng.normal(size=N)),
    "poisson": (sm.families.Poisson(), "z", lambda d, u, rng: rng.poisson(np.exp(3 + np.tanh(u) + d.z / 4))),
    "gamma": (sm.families.Gamma(LOG), (), lambda d, u, rng: rng.gamma(4, np.exp(u + np.tanh(u)))),
    "probit": (sm.families.Binomial(PROBIT), (), lambda d, u, rng: rng.binomial(20, special.expit(u)) / 20),
    "two indexes": (None, (), lambda d, u, rng: np.exp(0.5 * u) + 0.3 * u * (d.z**2 - 1) + 0.3 * d.z**2),
}


def reweighted(local, weights):
    """The exact optimum next to `local` under other weights."""
    base = local.base
    loss = replace(base.problem.loss, weights=weights)
    fit = solve(replace(base.problem, loss=loss), (*base.terms[:-1], replace(base.index, loss=loss)), 1e-11)
    return replace(local, base=fit, wider=fit)


@functools.cache
class Study:
    """A fit's coefficients and marginal effects, and their derivatives in the log of each row's weight."""

    def __init__(self, case, link_df):
        family, linear, outcome = CASES[case]
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.uniform(-1.7, 1.7, (N, 3)), columns=["a", "b", "z"])
        data["d"] = rng.integers(2, size=N)
        data["y"] = outcome(data, data.a - 0.6 * data.b + 0.5 * data.d, rng)
        model = SingleIndexModel.from_formula(
            "y ~ a + b + z + d", data, family=family, linear=linear, weights=rng.uniform(0.5, 2, N)
        )
        self.results = model.fit(link_df=link_df, monotone=False, select=False, cov_type="HC0")
        state, weights = self.results._record.fit.state, model.weights
        self.inputs, self.local = state.inputs, state.local
        self.quantities = (
            Coefficients(np.arange(4)),
            AverageEffects(list(plan_effects(model.model_data).scenarios)),
        )
        for _ in range(3):  # until the knots and the penalty have settled too
            self.local = reweighted(self.local, weights)
        moved = [self.values(weights * (1 + NUDGE * row)) for row in np.eye(N)]
        self.differences = (np.array(moved) - self.values(weights)) / NUDGE

    def values(self, weights):
        local, inputs = reweighted(self.local, weights), replace(self.inputs, weights=weights)
        return np.hstack([each(local, inputs).values for each in self.quantities])

    def influences(self, turn):
        """With the Hessian that `turn` makes of Gauss-Newton's."""
        local, found = replace(self.local), []
        vars(local)["_turn"] = turn
        for each in self.quantities:
            _, influence, units = local.debiased(each(local, self.inputs))[:3]
            rows = local.residuals.values[:, None] * influence.responses @ influence.loadings
            if influence.sampling is not None:
                loadings = influence.sampling_loadings
                rows += influence.sampling if loadings is None else influence.sampling @ loadings
            found.append(rows * units)
        return np.hstack(found)

    def mismatch(self, turn):
        """Relative, and without the rows in the tails: a small nudge cannot show how they move a quantile."""
        inner = self.local.base.index.spreads.inner
        gaps = (self.influences(turn) - self.differences)[inner]
        return np.linalg.norm(gaps - gaps.mean(axis=0), axis=0) / np.linalg.norm(self.differences, axis=0)

    @property
    def exact_turn(self):
        return self.local.base.exact_turn(self.local.base.bend())

    @property
    def error_ratios(self):
        """The errors that users see, over those that the differences imply."""
        errors = np.hstack([self.results.bse, self.results.get_margeff().bse])
        return errors / np.linalg.norm(self.differences, axis=0)


@pytest.mark.parametrize(
    ("case", "link_df"),
    [("curved", 8), ("linear term", 6), ("poisson", 6), ("gamma", 2), ("probit", 5), ("two indexes", 5)],
)
def test_each_rows_influence_is_its_finite_difference(case, link_df, monkeypatch):
    monkeypatch.setattr("scipy.special.exprel", np.ones_like)  # the scale's error is widened on purpose
    study = Study(case, link_df)
    assert study.mismatch(study.exact_turn).max() < 0.05
    # The errors trust no bend that narrows them, and the scale's also counts the rows in the tails.
    assert study.error_ratios.min() > 0.97
    assert study.error_ratios[:4].max() < 1.35
    assert study.error_ratios[4:].max() < 1.15


def test_the_exact_hessian_matters_where_one_index_is_not_enough():
    study = Study("two indexes", 5)
    plain = np.linalg.norm(study.influences(None), axis=0) / np.linalg.norm(study.differences, axis=0)
    assert study.mismatch(None).max() > 0.15
    assert study.error_ratios.min() > plain.min() + 0.02


def test_no_bend_narrows_an_interval():
    study = Study("curved", 8)
    turn = study.local._turn
    assert np.linalg.eigvalsh(turn @ turn.T).min() > 1 - 1e-9 > np.linalg.norm(study.exact_turn, axis=0).min()
