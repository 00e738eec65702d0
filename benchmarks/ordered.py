"""Ordered outcomes: the coverage of 95% intervals, beside the ordered logit's."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers

SLOPES, CUTS = np.array([1.0, -0.7, 0.5]), np.array([-2.0, -0.5, 0.7, 2.2])
CURVES = {
    "straight": lambda u: u,
    "flat ends": lambda u: 3 * np.tanh(u / 1.3),
    "convex": lambda u: 3 * np.logaddexp(0, u) - 2.4,
}
# The link, the rows, the columns, and whether rows come in weighted clusters of ten.
DESIGNS = [
    ("straight", 500, 5, False),
    ("flat ends", 500, 5, False),
    ("convex", 500, 5, False),
    ("convex", 3000, 5, False),
    ("flat ends", 1000, 5, True),
    ("convex", 400, 500, False),
]


def chances(x: np.ndarray, curve: str) -> np.ndarray:
    return -np.diff(expit(CURVES[curve](x[..., :3] @ SLOPES)[..., None] - [-np.inf, *CUTS, np.inf]))


def true_effects(curve: str) -> np.ndarray:
    x = np.random.default_rng(1).normal(size=(400_000, 1, 3))
    return ((chances(x + 1e-5 * np.eye(3), curve) - chances(x, curve)).mean(axis=0) / 1e-5).T.ravel()


def covers(results: object, truth: np.ndarray) -> float:
    low, high = np.asarray(results.conf_int()).T
    return np.mean((low <= truth) & (truth <= high))


def replicate(job: tuple, seed: tuple[int, int]) -> list[float]:
    (curve, n, p, is_clustered), effects = job
    rng, unit = np.random.default_rng(seed), np.arange(n) // 10
    x, draws, weights, options = rng.normal(size=(n, p)), rng.random(n), None, {}
    if is_clustered:
        x, draws = (
            (x + rng.normal(size=(n, p))[unit]) / np.sqrt(2),
            np.where(rng.random(n) < 0.5, draws[10 * unit], draws),
        )
        weights, options = rng.uniform(0.5, 2, n), {"cov_type": "cluster", "cov_kwds": {"groups": unit}}
    truth = chances(x, curve)
    y = pd.Series(pd.Categorical((draws[:, None] > truth.cumsum(axis=1)).sum(axis=1), ordered=True))
    model = SingleIndexModel(y, x, weights=weights)
    ours, logit = (model.fit(targets=[0, 1, 2], link_df=each, **options) for each in (None, 2))
    low, high = np.asarray(ours.normalize(0).conf_int())[1:].T
    rows = [ours.get_prediction(x[:20]), logit.get_prediction(x[:20])]
    return [
        np.mean((low <= SLOPES[1:]) & (SLOPES[1:] <= high)),
        covers(ours.get_margeff(), effects),
        covers(rows[0], truth[:20].T),
        covers(logit.get_margeff(), effects),
        covers(rows[1], truth[:20].T),
    ]


def main() -> None:
    args, rows = make_parser(__doc__, replications=500).parse_args(), []
    for design in DESIGNS:
        seeds, job = [(args.seed, k) for k in range(args.replications)], (design, true_effects(design[0]))
        found = Workers(args.jobs).map(replicate, job, seeds, label=design[0], prefer="processes")
        rows.append([*design[:3], "100, weighted" * design[3], *np.mean(found, axis=0)])
    names = "link,rows,columns,clusters,ratios,effects,probabilities,logit: effects,logit: probabilities"
    note = (
        f"The coverage of 95% intervals over {args.replications} replications with five categories: for "
        "ratios of coefficients, for effects on each category, and for single rows' probabilities."
    )
    write_table(pd.DataFrame(rows, columns=names.split(",")), args.out, "ordered", note=note)


if __name__ == "__main__":
    main()
