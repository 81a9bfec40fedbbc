"""Refuse a problem that cannot fit, before any of it is allocated."""

from collections.abc import Callable
from pathlib import Path

import psutil

from ._simd import padded_width

_ALWAYS_FREE = 5 * 10**7  # bytes; asking the system would take a good share of so small a fit
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each controller that limits memory, in versions 2 and 1 of Linux's control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class ProblemTooLargeError(MemoryError, ValueError):
    """The work would need more memory than is free.

    Free memory is the least that the machine, its control groups and ``RLIMIT_AS`` leave.
    """


def free_memory() -> int:
    """Return the bytes that this process can still take."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    for path in _limit_files():
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    if hasattr(process, "rlimit"):  # not on Windows or macOS
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    return max(min(room), 0)


def _limit_files() -> list[Path]:
    """Return those of this process's control group, and of all the groups that hold it."""
    files = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else []:
        _, controller, path = line.split(":", 2)
        if name := _LIMIT_FILES.get(controller):
            own = Path(path.lstrip("/"))
            files += [_ALL_GROUPS / controller / group / name for group in (own, *own.parents)]
    return files


def require_memory(n_bytes: float, subject: str, cure: str) -> None:
    """Raise an error that reads "<subject> would need ... <cure>" unless ``n_bytes`` are free."""
    if n_bytes > _ALWAYS_FREE and n_bytes > (free := free_memory()):
        raise ProblemTooLargeError(
            f"{subject} would need about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free. {cure}"
        )


def solver_bytes(n_nodes: int, n_edges: int, n_unknowns: int) -> int:
    """Estimate what one solve holds."""
    # A node has three float64 rows and a float32 one, and an edge one of the latter, beside
    # their indices and steps.
    width = padded_width(n_unknowns)
    return n_nodes * (28 * width + 60) + n_edges * (4 * width + 60)


def splitting_bytes(n_nodes: int, n_edges: int, n_unknowns: int) -> int:
    """Likewise with multigrid, whose levels, inverses and work arrays outweigh the point."""
    width = padded_width(n_unknowns)
    return n_nodes * (76 * width + 60) + n_edges * (4 * width + 80)


def check_memory(
    n_nodes: int, n_edges: int, n_unknowns: int, estimate: Callable[..., int] = solver_bytes
) -> None:
    """Raise an error, with the estimated size, if such a problem does not fit in free memory."""
    require_memory(
        estimate(n_nodes, n_edges, n_unknowns),
        f"{n_nodes:,} nodes and {n_edges:,} edges with {n_unknowns:,} unknowns each",
        "Use fewer features or edges, or solve_network_lasso with backend='dask' on a cluster.",
    )
