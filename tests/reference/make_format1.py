"""Write format1.pickle: saved results that every later release must open, and what they must give.

Run this only before the format's first release. Afterwards, a failing test means that loading must be mended.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from semiparsim import SingleIndexModel


def main():
    rng, n = np.random.default_rng(0), 150
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "size": rng.lognormal(size=n)})
    data = data.assign(
        g=pd.Categorical(rng.choice(list("abc"), n)), w=rng.uniform(1, 2, n), firm=np.arange(n) % 30
    )
    data["y"] = 2 * data.x - np.log(data["size"]) + (data.g == "b") + rng.logistic(size=n)
    data["event"] = np.where(data.y > 0, "yes", "no")
    data.index = [f"row {i}" for i in range(n)]

    formula = "event ~ center(x) + np.log(size) + C(g) + z"
    model = SingleIndexModel.from_formula(formula, data, weights="w", linear=["z"])
    whole, slim = (model.fit(cov_type="cluster", cov_kwds={"groups": "firm"}) for _ in range(2))
    slim.remove_data()
    effects = whole.get_margeff(by="g")
    published = SingleIndexModel(data.y.to_numpy(), data[["x", "z", "size"]].to_numpy()).fit(method="liu-tao")

    new = data[["x", "z", "size", "g"]].head().to_dict("list")
    expected = {
        "bse": whole.bse,
        "predict": whole.predict(new),
        "effects": effects.bse,
        "liu-tao": published.fittedvalues,
    }
    saved = {"whole": whole, "slim": slim, "effects": effects, "liu-tao": published, "new": new}
    saved["expected"] = {name: values.tolist() for name, values in expected.items()}
    Path(__file__).with_name("format1.pickle").write_bytes(pickle.dumps(saved, protocol=5))


if __name__ == "__main__":
    main()
