"""The rules of a plant in ticks: people, ties between jobs, ovens and pins.

Under these a placement can fail, or move an earlier one, so problems that have any are timed by `placing`.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.timing.people import Staff
from bidspan.scenarios.timing.ties import IncomingTies

MODE = np.dtype([("node", np.int64), ("person", np.int64), ("time", np.int64), ("option", np.int64)])
"""A way to do a job: one of its options and, if its time goes by person, one of those people."""
PLANT_JOB = np.dtype(
    [
        ("first_mode", np.int64),
        ("end_mode", np.int64),
        ("attended", np.int64),  # How much of its work needs the crew.
        ("pin", np.int64),  # Its pinned start, or FREE.
        ("queue", np.int64),  # In a replan, the node on which it overtakes no other such job; else FREE.
        ("follows", np.int64),  # The job that it must come directly after, or -1.
        ("same_node", np.int64),  # The next job in a ring of those that share their node; often itself.
        ("load_kind", np.int64),  # Only jobs of one kind can share an oven's load.
        ("size", np.float64),
    ]
)


class Plant(NamedTuple):
    """`jobs` has a PLANT_JOB record for each job, and `modes` the MODE records in order of job."""

    jobs: Any
    modes: Any
    batch: Floats
    """For each node, the size of its loads; 0 unless it is an oven."""
    incoming: IncomingTies
    staff: Staff
    settled: int
    """From this moment on, all weeks are alike."""
    most_stints: int
    """How many stints a roster has room for."""
    past_crew: Integers
    """In a replan, rows of (job, person, begin, end) for the fixed jobs; each job's set-up comes first."""
