"""Smooth terms: the coverage of coefficients and bands beside them, and the size of their tests."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from statsmodels.genmod import families

from benchmarks.report import make_parser, write_table
from semiparsim import SingleIndexModel
from semiparsim.parallel import Workers

LINKS = {"straight": lambda u: u, "curved": lambda u: u + np.tanh(u)}
# The link, the noise and the rows.
DESIGNS = [
    ("straight", "normal", 300),
    ("curved", "normal", 300),
    ("curved", "normal", 2000),
    ("curved", "uneven", 600),
    ("curved", "clustered", 600),
    ("straight", "binary", 1000),
    ("curved", "count", 600),
]


def replicate(design: tuple[str, str, int], seed: tuple[int, int]) -> list[float]:
    """x has a curve, `line` a line and `none` nothing. `a` is correlated with the curve."""
    (link, noise, n), rng = design, np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-2, 2, (n, 5)), columns=["x", "line", "none", "a", "b"])
    data["a"], unit = data.a / 2 + 0.5 * np.sin(2 * data.x), np.arange(n) // 10
    u = np.sin(2 * data.x) + 0.5 * data.line + data.a - 0.5 * data.b
    mean, errors = LINKS[link](u), rng.normal(size=n)
    data["y"] = {
        "normal": mean + errors,
        "uneven": mean + errors * (0.3 + 0.7 * np.abs(data.line)),
        "clustered": mean + (errors + rng.normal(size=n)[unit]) / np.sqrt(2),
        "binary": 1 * (rng.random(n) < expit(mean)),
        "count": rng.poisson(np.exp(mean / 2)),
    }[noise]
    low, high = np.quantile(u, [0.01, 0.99])
    inner = (low <= u) & (u <= high)
    weights = {"binary": expit(mean) * expit(-mean), "count": np.exp(mean / 2)}.get(noise, 1 + 0 * u)[inner]
    spreads = np.diag(np.cov(mean[inner], u[inner], aweights=weights))
    scale = np.sqrt(spreads[0] / spreads[1]) / (2 if noise == "count" else 1)
    family = families.Poisson() if noise == "count" else None
    options = {"cov_type": "cluster", "cov_kwds": {"groups": unit}} if noise == "clustered" else {}
    fit = SingleIndexModel.from_formula("y ~ s(x) + s(line) + s(none) + a + b", data, family=family).fit(
        **options
    )
    limits, truth, terms = fit.conf_int(), scale * np.array([1, -0.5]), fit.smooth_terms
    figure = fit.plot_terms()
    band = pd.DataFrame(figure.axes[0].collections[0].get_paths()[0].vertices).groupby(0)[1]
    plt.close(figure)
    curve = scale * (np.sin(2 * band.min().index) - np.sin(2 * data.x).mean())
    return [
        np.mean((limits[0] <= truth) & (truth <= limits[1])),
        np.mean((band.min() <= curve) & (curve <= band.max())),
        terms.pvalue["s(none)"] < 0.05,
        terms.pvalue_straight["s(line)"] < 0.05,
        terms.pvalue_straight["s(x)"] < 0.05,
    ]


def main() -> None:
    args, rows = make_parser(__doc__, replications=500).parse_args(), []
    for design in DESIGNS:
        seeds = [(args.seed, k) for k in range(args.replications)]
        found = Workers(args.jobs).map(replicate, design, seeds, label=design[1], prefer="processes")
        rows.append([*design, *np.mean(found, axis=0)])
    names = "link,noise,rows,coefficients,band,size: zero,size: straight,power: straight"
    note = (
        f"Over {args.replications} replications: the coverage of 95% intervals and, on average along the "
        "curve, of the band; and how often the tests reject at 5%."
    )
    write_table(pd.DataFrame(rows, columns=names.split(",")), args.out, "smooth", note=note)


if __name__ == "__main__":
    main()
