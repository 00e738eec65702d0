"""Write saved results that every later release must open, with what they must give.

Run it once for each format, with the release that introduces the format: ``python make_saved.py FILE``.
Release 0.1.0 wrote format1-cases.xz, and 0.2.0 format2-cases.xz. Afterwards, a failing test
means that loading must be mended.
"""

import lzma
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from semiparsim import SingleIndexModel

N = 120
squash = lambda x: x / (1 + abs(x) / 9)  # noqa: E731 (a function without a name is saved whole)


def make_frame():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(N, 3)), [f"row {i}" for i in range(N)], ["x", "z", "v"])
    data = data.assign(g=rng.choice(list("abc"), N), w=rng.uniform(1, 2, N), note="unused")
    data = data.assign(firm=np.arange(N) % 20 + 100, year=np.arange(N) // 10, rare=1.0 * (np.arange(N) < 8))
    index = data.x - 0.5 * data.z + 0.5 * (data.g == "b")
    return data.assign(
        y=3 * np.tanh(index) + 0.3 * data.v + 0.3 * rng.normal(size=N),
        straight=index + rng.normal(size=N),
        turning=(index - 0.5) ** 2 + 0.3 * rng.normal(size=N),
        noise=rng.normal(size=N),
        visits=rng.poisson(np.exp(1 + 0.5 * index + 0.2 * data.v)),
        event=(index + rng.logistic(size=N) > 0) | (data.rare == 1),
    )


def make_fits():
    """Each case's name, its fit, and rows to predict for."""
    data = make_frame()
    used = ["x", "z", "v", "g"]

    def formula(text, *extra, rows=data, fit=None, **options):
        frame = rows[[text.split()[0], *used, *extra]]
        return SingleIndexModel.from_formula(text, frame, **options).fit(**fit or {}), frame.iloc[5:11]

    def clusters(groups):
        return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}

    yield "splines", *formula("y ~ bs(x, df=4) + cr(z, df=3, constraints='center') + g")
    tensor = "te(cr(z, df=3), cc(v, df=2), constraints='center')"
    yield "tensor", *formula(f"y ~ x + {tensor}")
    yield "transforms", *formula("y ~ center(x) + standardize(z, ddof=1) + I(v - v.mean()) + C(g, Sum)")
    yield "function", *formula("y ~ squash(x) + z + g")
    yield "family", *formula("visits ~ x + z + g + v", family=sm.families.Poisson(), linear="v")
    yield "clusters", *formula("y ~ x + z + g", "firm", "w", "note", weights="w", fit=clusters("firm"))
    yield "two-way", *formula("straight ~ x + z", "firm", "year", fit=clusters(["firm", "year"]))
    yield "HAC", *formula("turning ~ x + z + g", fit={"cov_type": "HAC", "cov_kwds": {"maxlags": 2}})
    yield "separation", *formula("event ~ rare + x + I(2 * x) + z + g", "rare")
    yield "joint separation", *formula("event ~ x + z", rows=data.assign(event=data.x > data.z))
    yield "lone", *formula("y ~ x + z + once", "once", rows=data.assign(once=1.0 * (np.arange(N) == 3)))
    yield "noise", *formula("noise ~ x + z + v")
    gaps = data.assign(z=data.z.mask(data.year == 4))
    yield "subset", *formula("y ~ x * g + z", rows=gaps, subset=data.firm > 101, fit={"normalize": "x"})
    yield "lag", formula("y ~ x + z * v.shift(1)")[0], data[used]

    poisson, extra = sm.families.Poisson(), np.random.default_rng(2).normal(size=N)
    yield "panel", *formula("y ~ x + z | firm + g", "firm", "year", fit=clusters("firm"))
    yield "short panel", *formula("event ~ x + z | firm", "firm")
    yield "rate", *formula("visits ~ x + z + offset(v / 9)", "w", family=poisson, exposure="w")
    yield "DK", *formula("y ~ x + z", "year", fit={"cov_type": "DK", "cov_kwds": {"time": "year"}})
    yield "bootstrap", *formula("y ~ x + z", fit={"cov_type": "bootstrap", "cov_kwds": {"reps": 5}})
    yield "smooth", *formula("y ~ s(x, by=g) + s(z) + poly(v, 2)", linear="s(z)")
    yield "chosen", *formula("turning ~ x + z + v", smooth=True)
    rows = data.assign(q=data.x + extra, t=1 * (data.x + extra > 0), weak=data.x + 3 * extra)
    yield "instrument", *formula("y ~ z + g + [x ~ q]", "q", rows=rows)
    yield "weak instrument", *formula("y ~ z + g + [x ~ weak]", "weak", rows=rows)
    yield "discrete instrumented", *formula("y ~ z + v + [t ~ q]", "q", "t", rows=rows)
    yield (
        "selection",
        *formula("y ~ x + z", "t", rows=rows.assign(t=1 * (data.v + extra > -0.5)), observed="t ~ v + z"),
    )
    yield (
        "ordered",
        *formula("rank ~ x + z + g", rows=data.assign(rank=pd.qcut(data.straight, 3, list("lmh")))),
    )

    matrix = np.column_stack([np.ones(N), data[["x", "z", "v"]]])
    arrays = SingleIndexModel(data.y.to_numpy(), matrix)
    yield "arrays", arrays.fit().normalize("unit"), matrix[:5]
    yield "liu-tao", arrays.fit(method="liu-tao"), matrix[:5]
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.normal(size=(50, 60))).add_prefix("x")
    outcome = 2 * wide.x7 - wide.x3 + 0.5 * rng.normal(size=50)
    wide.insert(0, "one", 1.0)
    yield "wide", SingleIndexModel(outcome, wide).fit(targets=["x1", "x7"]), wide.head(3)
    slim, new = formula("event ~ rare + bs(x, df=3) + squash(z) + g", "rare", "firm", fit=clusters("firm"))
    slim.remove_data()
    yield "no rows", slim, new


def table_of(results):
    names = ("params", "bse", "pvalues")
    table = {name: np.asarray(getattr(results, name)).tolist() for name in names}
    return table | {"limits": np.asarray(results.conf_int()).tolist(), "summary": str(results.summary())}


def make_cases():
    cases = {}
    for name, fit, new in make_fits():
        case = cases[name] = {"saved": pickle.dumps(fit, protocol=5), "table": table_of(fit)}
        case["new"] = new.to_dict("split") if isinstance(new, pd.DataFrame) else new.tolist()
        case["unit"] = table_of(fit.normalize("unit"))
        case["predict"] = np.asarray(fit.predict(new)).tolist()
        case["sparse"] = np.asarray([fit.sparse_params, fit.pilot_params]).tolist()
        if name in ("liu-tao", "no rows", "joint separation"):
            continue
        case["prediction errors"] = np.asarray(fit.get_prediction(new).se_mean).tolist()
        if name != "lag":
            effects = fit.get_margeff()
            case |= {"saved effects": pickle.dumps(effects, protocol=5), "effects": table_of(effects)}
    return cases


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(make_cases(), protocol=5)))
