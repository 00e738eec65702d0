"""Single-index models with an unknown link, many columns and valid intervals."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiparsim import datasets, exceptions, pilots, simulate, stats
    from semiparsim.model import SingleIndexModel
    from semiparsim.results import SingleIndexResults
    from semiparsim.screening import screen
    from semiparsim.sklearn import SingleIndexClassifier as SingleIndexClassifier
    from semiparsim.sklearn import SingleIndexRegressor as SingleIndexRegressor

__version__ = "0.2.0"
# The scikit-learn estimators are left out, so that ``import *`` works without it.
__all__ = [
    "SingleIndexModel",
    "SingleIndexResults",
    "datasets",
    "exceptions",
    "pilots",
    "screen",
    "simulate",
    "stats",
]

# Each name is imported on first use, so that importing the package loads neither numba nor statsmodels.
_HOMES = {
    "SingleIndexClassifier": "sklearn",
    "SingleIndexModel": "model",
    "SingleIndexRegressor": "sklearn",
    "SingleIndexResults": "results",
    "screen": "screening",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
