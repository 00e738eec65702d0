"""The picture of average predictions along one variable."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from semiparsim.data import ModelData
from semiparsim.data.cases import case_text, read_variable
from semiparsim.data.changes import variable_grid
from semiparsim.reporting import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from semiparsim.results.single_index import SingleIndexResults


def plot_prediction(
    results: "SingleIndexResults",
    data: ModelData,
    variable: Any,
    by: Any,
    at: Any,
    alpha: float,
    ax: "Axes | None",
) -> "Figure":
    """A curve for each group of `by` and each setting of the other variables in `at`."""
    if not isinstance(at, Mapping | None):
        raise ValueError(f"at must be a dict of variables and their values; got {at!r}.")
    name, others = (
        read_variable(variable, data, "variable"),
        {str(key): each for key, each in (at or {}).items()},
    )
    grid, has_levels = variable_grid(data, name)
    grid = others.pop(name, grid)
    found = results.get_prediction(at=others | {name: grid}, by=by)
    cases = found.labels.iloc[:, 1:]
    x = cases.pop(cases.columns[len(others)]).unique()
    values = np.column_stack([found.params, found.conf_int(alpha)]).reshape(-1, len(x), 3)
    names = [
        case_text(dict(zip(cases.columns, row, strict=True))) for row in cases.to_numpy(object)[:: len(x)]
    ]
    ax = plots.axes_or_new(ax)
    plots.draw_curves(ax, list(x), dict(zip(names, values, strict=True)), has_levels)
    ax.set_xlabel(plots.plain_label(name))
    ax.set_ylabel(f"Mean of {plots.plain_label(data.outcome.name)}, with {100 * (1 - alpha):g}% intervals")
    return plots.figure_of(ax)
