"""The outcome as numbers, and the family that describes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.exceptions import listing
from semiparsim.frames.convert import complete_rows, numeric_column, plain_column, refuse_unusable
from semiparsim.frames.text import check_levels, check_spelling
from semiparsim.losses.family import Family
from semiparsim.losses.ordered import Ordered

BINOMIAL = Family("Binomial", "logit")
_LINKS = {
    "Gaussian": ("Identity", "Log"),
    "Binomial": ("Logit", "Probit", "CLogLog"),
    "Poisson": ("Log",),
    "Gamma": ("Log",),
    "Tweedie": ("Log",),
    "InverseGaussian": ("Log",),
}
_MOST_LEVELS = 50
_POWERS = {"Poisson": 1.0, "Gamma": 2.0, "InverseGaussian": 3.0}


@dataclass(frozen=True)
class Outcome:
    """What a model explains. It holds no row of the data."""

    name: str
    event: str | None  # the level coded 1 of a boolean or two-level outcome
    family: Family  # as given, or Binomial for a 0/1 outcome; the one fitted is ``Fit.mean.family``
    is_family_given: bool
    levels: list[Any] | None = None  # the categories of an ordered outcome

    @property
    def event_name(self) -> str | None:
        """The event of a boolean or two-level outcome, in words."""
        if self.event == "True" and any(sign in self.name for sign in "<>="):
            return self.name
        return None if self.event is None else f"{self.name} = {self.event}"


def read_outcome(values: pd.Series, family: Any) -> tuple[FloatArray, Outcome]:
    """The named `values` as numbers, and their description under a statsmodels `family` or None."""
    name = str(values.name)
    given, values = None if family is None else translate_family(family), plain_column(values)
    if getattr(values.dtype, "ordered", False) and values.nunique() > 2:
        return _read_ordered(values.cat.remove_unused_categories(), name, given)
    endog, event = code_outcome(values, name)
    return endog, Outcome(name, event, choose_family(given, endog, name), given is not None)


def _read_ordered(values: pd.Series, name: str, given: Family | None) -> tuple[FloatArray, Outcome]:
    levels, link = values.cat.categories.tolist(), "logit" if given is None else given.link
    if link not in ("logit", "probit"):
        raise ValueError(
            f"The outcome {name!r} is ordered, so its family must be Binomial with the logit or probit link. "
            "For another family, convert it to numbers."
        )
    if len(levels) > _MOST_LEVELS:
        raise ValueError(
            f"The ordered outcome {name!r} has {len(levels):,} levels, and the limit is {_MOST_LEVELS}. "
            "Merge some, or convert it to numbers."
        )
    endog = values.cat.codes.to_numpy(float) / (len(levels) - 1)
    return endog, Outcome(name, None, Ordered.of(endog, np.ones(len(endog)), link), given is not None, levels)


def code_outcome(outcome: pd.Series, name: str) -> tuple[FloatArray, str | None]:
    """The outcome as finite floats, and the level coded 1 if it has two: True, or else the later one.

    Text is in alphabetical order whatever its case. So are categories that are merely sorted, as pandas
    leaves them when nobody chose an order.
    """
    outcome = plain_column(outcome)
    if outcome.dtype.kind in "biuf":
        values = numeric_column(outcome, name)
        complete_rows(values[:, None], [name], "raise")
        return values, "True" if outcome.dtype.kind == "b" else None
    refuse_unusable(outcome, name)
    codes, found = pd.factorize(outcome, sort=True)
    levels = found.tolist()
    check_levels(name, levels, len(outcome), is_category=isinstance(outcome.dtype, pd.CategoricalDtype))
    check_spelling(name, levels)
    if len(levels) > 2:
        raise ValueError(
            f"The outcome {name!r} has {len(levels):,} levels: {listing(levels)}. It must be numeric or "
            "have two levels. If they have an order, make it an ordered categorical. Otherwise compare it "
            "with one level, or score the levels with numbers."
        )
    is_sorted_text = all(isinstance(level, str) for level in levels) and levels == sorted(levels)
    if is_sorted_text and not getattr(outcome.dtype, "ordered", False):
        event = max(levels, key=lambda level: level.strip().casefold())
    else:
        event = levels[-1]
    return (codes == levels.index(event)).astype(float), str(event)


def translate_family(family: Any) -> Family:
    """A statsmodels family in the estimators' terms."""
    if isinstance(family, type) or not hasattr(family, "link"):
        raise TypeError(
            f"family must be an instance of a statsmodels family, such as sm.families.Binomial(); "
            f"got {family!r}."
        )
    name, link = type(family).__name__, type(family.link).__name__
    if name not in _LINKS:
        raise ValueError(
            f"The {name} family is not supported; choose from {listing(_LINKS)}. "
            "Poisson suits overdispersed counts too, because the default errors are robust."
        )
    if link.lower() not in [valid.lower() for valid in _LINKS[name]]:
        raise ValueError(
            f"The {name} family takes the link {' or '.join(_LINKS[name])}, not {link}. Pass "
            f"sm.families.{name}(link=sm.families.links.{_LINKS[name][0]}()); the fit bends it as needed."
        )
    power = float(getattr(family, "var_power", _POWERS.get(name, 0.0)))
    if name == "Tweedie" and not 1 <= power <= 3:
        raise ValueError(f"The Tweedie family needs a var_power from 1 to 3; got {power:g}.")
    return Family(name, link.lower(), power)


def statsmodels_family(family: Family) -> Any:
    """The inverse of `translate_family`."""
    from statsmodels.genmod import families

    family = family.binary if isinstance(family, Ordered) else family
    link = getattr(families.links, next(name for name in _LINKS[family.name] if name.lower() == family.link))
    options = {"var_power": family.power} if family.name == "Tweedie" else {}
    return getattr(families, family.name)(link(), **options)


def choose_family(given: Family | None, endog: FloatArray, name: str) -> Family:
    """The `given` family, if `endog` is in its domain. By default Binomial for 0 and 1, else Gaussian."""
    low, high = endog.min(), endog.max()
    if high - low <= 4 * np.spacing(max(abs(low), abs(high))):
        raise ValueError(f"The outcome {name!r} is constant on the {len(endog):,} rows in use.")
    if given is None:
        return BINOMIAL if (low, high) == (0, 1) and ((endog == 0) | (endog == 1)).all() else Family()
    if given.name == "Binomial" and (low < 0 or high > 1):
        domain = "between 0 and 1"
    elif given.power > 0 and low < 0:
        domain = "that is not negative"
    elif given.link == "log" and endog.mean() <= 0:
        domain = "with a positive mean, under the log link"
    else:
        return given
    raise ValueError(
        f"The {given.name} family needs an outcome {domain}; {name!r} runs from {low:g} to {high:g}."
    )
