"""The named warnings of a fit, in the user's column names."""

import warnings
from collections.abc import Mapping

from semiparsim.data import ModelData
from semiparsim.estimation.fit import Diagnostics
from semiparsim.exceptions import (
    AliasedColumnWarning,
    ConvergenceWarning,
    IdentificationWarning,
    SeparationWarning,
)

_NAMED_COLUMNS = 20


def warn_about(data: ModelData, diagnostics: Diagnostics | None = None) -> None:
    """Warn, at the line that called ``fit``, of each column left out and of each trouble in `diagnostics`."""
    troubles: list[tuple[type[Warning], str, Mapping[int, str]]] = [
        (AliasedColumnWarning, "Aliased columns are left out, and their results are NaN", data.aliased),
        (
            SeparationWarning,
            "Perfect separation leaves no finite coefficient",
            data.separating | data.unanchored,
        ),
    ]
    if diagnostics is not None:
        columns = {int(data.estimable[k]): reason for k, reason in diagnostics.unidentified.items()}
        unidentified = {column: reason for column, reason in columns.items() if column not in data.unanchored}
        troubles.append((IdentificationWarning, "Some coefficients are not identified", unidentified))
    for category, headline, reasons in troubles:
        if reasons:
            warnings.warn(f"{headline}: {_clauses(reasons, data.names)}.", category, stacklevel=3)
    if diagnostics is not None and not diagnostics.converged:
        message = "The fit did not converge, so its estimates and errors may be unreliable."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _clauses(reasons: Mapping[int, str], names: list[str]) -> str:
    clauses = [f"{names[column]!r} {reasons[column]}" for column in sorted(reasons)[:_NAMED_COLUMNS]]
    more = [f"and {len(reasons) - len(clauses):,} more"] if len(reasons) > len(clauses) else []
    return "; ".join(clauses + more)
