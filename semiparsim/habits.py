"""Arguments that users bring from statsmodels, and what to write in their place."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from semiparsim.exceptions import suggestion

_ADVICE = {
    "use_t": "Leave it out: each estimate gets a t distribution with degrees of freedom of its own, "
    "which are in df_params. For one test, write t_test(..., use_t=True).",
    "drop_cols": "Leave the terms out of the formula, or report only some with fit(targets=[...]).",
    "freq_weights": "Repeat the rows, as in data.loc[data.index.repeat(data['count'])]. weights= takes "
    "sampling weights, which give the errors of the rows as they stand.",
    "var_weights": "Write weights=; the default errors are robust, so they hold for precision weights too.",
    "hasconst": "Leave it out: the link absorbs the intercept.",
    "start_params": "Write pilot=semiparsim.pilots.Fixed(start_params).",
    "maxiter": "Leave it out: the fit iterates until it converges, and says so in `converged`.",
    "disp": "Leave it out: a fit prints nothing. progress=False hides the bar.",
    "groups": "Write fit(cov_type='cluster', cov_kwds={'groups': ...}).",
}


def refuse_habits(call: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Raise for the first of the arguments `given` that `call` lacks. None is statsmodels' default."""
    for name, value in given.items():
        if name not in _ADVICE or value is not None:
            advice = f" {_ADVICE[name]}" if name in _ADVICE else suggestion(name, signature(call).parameters)
            raise TypeError(f"{call.__qualname__}() takes no argument {name!r}.{advice}")
