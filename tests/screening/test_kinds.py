"""Scores mean the same for every kind of variable."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from semiparsim import screen
from semiparsim.stats.distance_conditioning import Conditioning
from semiparsim.stats.distance_scores import DistanceScorer, Variable

N = 200
SETTINGS = [("sis", None), ("sis", "z"), ("isis", "z"), ("dc", None), ("cdc", "z"), ("cdc", "cell")]


def noise(rng, count):
    """`count` variables of each kind, and the name of each column's variable."""
    kinds = {
        "normal": lambda: rng.normal(size=(N, 1)),
        "dummy": lambda: rng.random((N, 1)) < 0.5,
        "rare": lambda: rng.permutation(N)[:, None] < 6,
        "count": lambda: rng.binomial(2, 0.3, (N, 1)),
        "few": lambda: np.eye(3)[rng.integers(3, size=N)],
        "many": lambda: np.eye(30)[rng.integers(30, size=N)],
        "vector": lambda: rng.normal(size=(N, 6)),
    }
    blocks = {f"{kind} {j}": draw() for kind, draw in kinds.items() for j in range(count)}
    return np.hstack(list(blocks.values())), [name for name, block in blocks.items() for _ in block.T]


def conditions(rng):
    return {None: None, "z": rng.normal(size=N), "cell": pd.Categorical(rng.integers(4, size=N))}


@pytest.mark.parametrize(("method", "given"), SETTINGS)
@pytest.mark.parametrize("outcome", ["number", "category"])
def test_noise_of_every_kind_ranks_in_the_middle(rng, method, given, outcome):
    x, names = noise(rng, 30)
    y = rng.normal(size=N) if outcome == "number" else pd.Categorical(rng.integers(3, size=N))
    ranks = screen(y, x, conditions(rng)[given], method, groups=names).scores.rank(pct=True)
    # A mean of 30 uniform ranks has a standard deviation of 0.053.
    assert ranks.groupby(lambda name: name.split()[0]).mean().between(0.32, 0.68).all()


@pytest.mark.parametrize(("method", "given"), SETTINGS)
def test_a_factor_that_matters_is_found(rng, method, given):
    codes = rng.integers(30, size=N)
    x = pd.DataFrame(rng.normal(size=(N, 100))).add_prefix("x").assign(g=pd.Categorical(codes))
    y = rng.normal(size=30)[codes] * 1.5 + rng.normal(size=N)
    assert screen(y, x, conditions(rng)[given], method).ranking[0] == "g"


def test_sis_orders_factors_whose_p_values_underflow(rng):
    codes = rng.integers(20, size=5000)
    x = pd.DataFrame({"g": pd.Categorical(codes)})
    scores = [screen(codes + s * rng.normal(size=5000), x, method="sis").scores["g"] for s in (8, 3, 1, 0)]
    assert scores == pytest.approx([33.25 / (33.25 + s**2) for s in (8, 3, 1, 0)], abs=0.03)


def test_a_factor_with_a_level_for_each_row_is_no_better_than_noise(rng):
    x = pd.DataFrame(rng.normal(size=(N, 50))).add_prefix("x").assign(id=pd.Categorical(range(N)))
    scores = screen(rng.normal(size=N), x).scores
    assert scores["id"] < scores.quantile(0.9)


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("outcome", ["number", "category", "vector"])
def test_weighted_distance_scores_follow_their_definition(rng, conditional, outcome):
    n = 40
    weights, z, codes = rng.uniform(0.2, 3, n), rng.normal(size=(n, 1)), rng.integers(4, size=(2, n))
    y = {
        "number": rng.normal(size=(n, 1)),
        "category": np.eye(4)[codes[0]],
        "vector": rng.normal(size=(n, 2)),
    }
    y = y[outcome]
    local = weights * np.exp(-cdist(z, z, "sqeuclidean") / 2 * conditional)
    local /= local.sum(axis=1, keepdims=True)

    def correlation(a, b, w):
        m = np.diag(w) - np.outer(w, w)
        a, b = m @ cdist(a, a), m @ cdist(b, b)
        return np.trace(a @ b) / np.sqrt(np.trace(a @ a) * np.trace(b @ b))

    def expected(x):
        rows = []
        for w in local:
            m = np.diag(w) - np.outer(w, w)
            normal = (1 + (1 + np.pi / 3 - 3**0.5) * (m.trace() ** 2 / (m**2).sum() - 1)) ** -0.5
            kx, ky = correlation(x, np.eye(n), w), correlation(y, np.eye(n), w)
            spreads = [np.sqrt((1 - k**2) * (1 - ky**2)) for k in (kx, normal)]
            rows.append([correlation(x, y, w) - kx * ky, normal * ky, *spreads])
        excess, mean, own, usual = np.average(rows, axis=0, weights=weights)
        return pytest.approx(mean + excess * usual / own, abs=1e-10)

    variable = Variable.of_group(y, weights) if outcome == "category" else Variable.of(y)
    scorer = DistanceScorer(variable, weights, Conditioning.on(z, weights, 1.0) if conditional else None)
    steps, factor, pair = codes[1][:, None] ** 2.0, np.eye(4)[codes[1]], rng.normal(size=(n, 2))
    assert list(scorer.columns(np.c_[steps, steps > 1])) == [expected(steps), expected(1.0 * (steps > 1))]
    assert scorer.group(factor) == expected(factor)
    assert scorer.group(pair) == expected(pair / np.sqrt(np.cov(pair.T, aweights=weights).diagonal()))
