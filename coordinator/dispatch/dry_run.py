"""What a run would do, and how long that should take, without doing any of it."""

import msgspec
import numpy as np

from bidspan.coordinator.dispatch.layout import NodeLayout
from bidspan.coordinator.dispatch.ledger import RunLedger
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.dispatch.simulation import SimulatedRun
from bidspan.protocols.running.pipeline import Pipeline


class JobToRun(msgspec.Struct, frozen=True):
    """Its `node` and `seconds` are those expected. A job that no node has timed is only `guessed`."""

    job: str
    reason: str
    node: str
    seconds: float
    guessed: bool


class DryRun(msgspec.Struct, frozen=True):
    """The `jobs` that would run, in their expected order, and the `seconds` that they should take together.

    That includes the jobs that run only if one before them changes their inputs.
    """

    scenario: str
    jobs: list[JobToRun]
    up_to_date: list[str]
    resumed: list[str]
    seconds: float


def dry_run(setup: RunSetup, layout: NodeLayout) -> DryRun:
    """Plays the run in the simulator, with the times that the nodes expect."""
    scenario = layout.scenario
    pipeline = Pipeline(scenario)
    ledger = RunLedger(setup, pipeline)
    limits = layout.limits(ledger.memory.peak_megabytes())
    run = SimulatedRun(
        pipeline, ledger.experience, None, limits=limits, fixed_order=setup.workload.fixed_order
    )
    seconds = run.play(now=ledger.mark_settled_jobs(run.dispatcher))

    runs = run.dispatcher.outlook.runs
    timings = np.sum([learned.timings for learned in ledger.experience.learned], axis=0)
    done = ledger.done.entries
    to_run = sorted(
        (job for job in setup.files.reasons if job not in done), key=lambda job: runs["start"][job]
    )
    return DryRun(
        scenario.name,
        jobs=[
            JobToRun(
                scenario.jobs[job],
                setup.files.reasons[job],
                scenario.nodes[runs["node"][job]],
                seconds=float(run.dispatcher.expected[job]),
                guessed=not timings[job],
            )
            for job in to_run
        ],
        up_to_date=[entry.job for entry in done.values() if not entry.has_run],
        resumed=[entry.job for entry in done.values() if entry.has_run],
        seconds=seconds,
    )
