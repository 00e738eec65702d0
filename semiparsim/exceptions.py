"""The warnings that the package emits. Filter them all through `SemiparsimWarning`."""


class SemiparsimWarning(UserWarning):
    """Base class of the package's warnings."""


class AliasedColumnWarning(SemiparsimWarning):
    """A column is constant or repeats others, so its row of the results is NaN."""


class IdentificationWarning(SemiparsimWarning):
    """The data do not identify a coefficient, or give it no standard error."""


class SeparationWarning(IdentificationWarning):
    """A column predicts a binary or zero outcome perfectly, so its coefficient is infinite."""


class ConvergenceWarning(SemiparsimWarning):
    """An iteration stopped at its limit."""
