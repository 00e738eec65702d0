"""Checks of the pilots' tuning values."""

from numbers import Integral, Real


def check_count(name: str, value: object, least: int) -> None:
    """Refuse anything but an integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")


def check_level(name: str, value: object) -> None:
    """Refuse anything but None or a number that is not negative."""
    if value is not None and not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"{name} must be None or a number of at least 0, not {value!r}.")
