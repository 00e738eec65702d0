"""Work on a large matrix a block at a time."""

from collections.abc import Iterator

from semiparsim._typing import IntArray

_BLOCK_CELLS = 2**19
RUN = 264  # values that a kernel takes at a time, so that they stay in the nearest cache


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices of one side of a matrix, small enough that temporaries stay in cache."""
    step = max(16, _BLOCK_CELLS // max(width, 1))
    return (slice(first, first + step) for first in range(0, length, step))


def as_run(places: IntArray) -> slice | IntArray:
    """`places` as a slice if they are adjacent, so that taking them copies nothing."""
    is_run = len(places) > 0 and (places[1:] - places[:-1] == 1).all()
    return slice(places[0], places[-1] + 1) if is_run else places
