"""Single-index models with an unknown link, many columns and valid intervals."""

__version__ = "0.1.0"
