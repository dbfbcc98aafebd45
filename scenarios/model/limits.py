"""The largest inputs that Bidspan accepts. Each is checked before memory is taken for it."""

from bidspan.scenarios.errors import InputError

MAX_FILE_BYTES = 1 << 30
MAX_JOBS = 5_000_000
MAX_DEPENDENCIES = 50_000_000
MAX_NODES = 65_536
MAX_LINKED_NODES = 8_192
"""With links of their own, routes are held for every pair of nodes."""
MAX_OPTIONS = 200_000_000
"""Pairs of a job and a node that can run it."""
LATEST = 1e15
"""How far from time 0 a due date, or an end of an interval in `down`, may lie."""
MAX_LISTED_WEEKS = 1_000_000
"""For stories and charts, which list each shift of a plan. That is more weeks than all dates span."""
MAX_SHEET_CELLS = 100_000_000
"""Rows times columns of a table, empty cells included."""
MAX_CELLS = 2_000_000_000
"""Options times worlds: the bids of one episode."""
MAX_JOB_WORLDS = 20_000_000
"""Jobs times worlds: every world holds a schedule and an estimate per job."""


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"too many {what}: {count:,}, and the limit is {limit:,}")


def check_size(*, jobs: int = 0, nodes: int = 0, dependencies: int = 0, options: int = 0) -> None:
    """Raise InputError if a scenario of this size is past a limit."""
    require_at_most(jobs, MAX_JOBS, "jobs")
    require_at_most(nodes, MAX_NODES, "nodes")
    require_at_most(dependencies, MAX_DEPENDENCIES, "dependencies")
    require_at_most(options, MAX_OPTIONS, "pairs of a job and a node that can run it")


def most_worlds(options: int, jobs: int) -> int:
    """How many worlds may learn side by side on a scenario of this size."""
    return min(MAX_CELLS // max(options, 1), MAX_JOB_WORLDS // max(jobs, 1))


def check_worlds(options: int, jobs: int, worlds: int) -> None:
    """Raise InputError if jobs x nodes x worlds is past the limit. Only nodes that can run a job count."""
    require_at_most(worlds, most_worlds(options, jobs), f"worlds for {jobs:,} jobs on these nodes")
