"""The one limit on memory: no step may plan to use more than half of what the process may have."""

from contextlib import suppress
from pathlib import Path

import psutil

from semiparsim.exceptions import SizeLimitError

MEMORY_SHARE = 0.5
# Below this a request is granted unseen, which keeps the check off the path of small fits.
_SMALL_BYTES = 2**25
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """The most bytes that one step may ask for.

    Half of the least of: the machine's memory, the cgroups' caps, and the room left under ``ulimit``.
    """
    caps = [psutil.virtual_memory().total]
    if psutil.LINUX:
        caps += _cgroup_caps() + _room_under_ulimits()
    return int(MEMORY_SHARE * min(caps))


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work that needs more than `memory_limit`.

    Parameters
    ----------
    n_bytes : float
        The memory that the work would need.
    what : str
        The work, as the subject of a sentence: "The Kendall matrix of 90,000 columns".
    advice : str
        A sentence that says what to do instead.

    Raises
    ------
    SizeLimitError
        Both a MemoryError and a ValueError.
    """
    if n_bytes > _SMALL_BYTES and n_bytes > (limit := memory_limit()):
        raise SizeLimitError(
            f"{what} would need about {n_bytes / 1e9:,.2f} GB of memory. The limit is {limit / 1e9:,.2f} GB, "
            f"{MEMORY_SHARE:.0%} of what this process may use. {advice}"
        )


def _cgroup_caps() -> list[int]:
    """The caps on this process's cgroup and on each ancestor, as containers, Slurm and systemd set them."""
    files = []
    for line in _text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:  # version 2
                files.append(_CGROUP_ROOT / level / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(_CGROUP_ROOT / controllers / level / "memory.limit_in_bytes")
    return [int(text) for text in map(_text, files) if text.isdigit()]


def _text(file: Path) -> str:
    """Empty if the file cannot be read: a container hides the levels above its own."""
    with suppress(OSError):
        return file.read_text().strip()
    return ""


def _room_under_ulimits() -> list[int]:
    process = psutil.Process()
    used = process.memory_info()
    limits = {psutil.RLIMIT_AS: used.vms, psutil.RLIMIT_DATA: used.data}
    caps = [(process.rlimit(kind)[0], taken) for kind, taken in limits.items()]
    return [cap - taken for cap, taken in caps if cap != psutil.RLIM_INFINITY]
