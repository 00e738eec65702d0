"""Tell stargazer which rows have no test. It gives three stars to a p-value of NaN, and none to None."""

import sys
from typing import Any


def register_with_stargazer(results_class: type) -> None:
    """Register a translator if the user has imported stargazer, which is slow to import."""
    if "stargazer.stargazer" in sys.modules:
        from stargazer.translators import register_class

        register_class(results_class, _translate)


def _translate(results: Any) -> dict[str, Any]:
    from stargazer.translators.statsmodels import extract_model_data

    pvalues = results.pvalues
    return extract_model_data(results) | {"p_values": pvalues.astype(object).where(pvalues.notna(), None)}
