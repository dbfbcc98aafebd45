"""A dry run. Importing this loads the simulator, which a real run does not need."""

from contextlib import ExitStack

from bidspan.coordinator.dispatch.dry_run import DryRun, dry_run
from bidspan.coordinator.dispatch.layout import lay_out
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.runtime.job_transport import JobTransport
from bidspan.coordinator.runtime.local_jobs import LocalJobTransport
from bidspan.coordinator.runtime.supervisor import PATIENCE


def dry_run_on(setup: RunSetup, runtime: str, address: str | None) -> DryRun:
    """On Ray this connects, to see the machines, but starts no actor."""
    with ExitStack() as stack:
        transport: JobTransport = LocalJobTransport(PATIENCE)
        if runtime == "ray":
            from bidspan.coordinator.runtime.ray_jobs import RayJobTransport
            from bidspan.coordinator.runtime.session import ray_session

            stack.enter_context(ray_session(address))
            transport = RayJobTransport(PATIENCE)
        layout = lay_out(setup.workload.scenario, transport)
    return dry_run(setup, layout)
