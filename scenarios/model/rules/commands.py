"""What `run` executes for a job."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key, finite_numbers
from bidspan.scenarios.model.numbers import require_amounts


def read(reader: FormReader, _nodes: Sequence[Node]) -> dict[str, Any]:
    form = reader.form
    fields: dict[str, Any] = {}
    if commands := reader.job_values("command"):
        fields["commands"] = tuple(commands)
        untimed = np.array([job.time is None for job in form.jobs])
        if untimed.any():
            fields["untimed"] = untimed
    if form.shell is not None or reader.job_values("shell"):
        fields["shells"] = tuple(form.shell if job.shell is None else job.shell for job in form.jobs)
    if timeouts := reader.job_values("timeout"):
        fields["timeout"] = np.array([np.inf if timeout is None else timeout for timeout in timeouts])
    return fields


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.timeout is not None:
        add_key(writer.jobs, "timeout", finite_numbers(scenario.timeout))
    if scenario.commands:
        add_key(writer.jobs, "command", scenario.commands)
    if scenario.shells:
        add_key(writer.jobs, "shell", scenario.shells)
    if scenario.untimed is not None:
        for job in np.flatnonzero(scenario.untimed):
            del writer.jobs[job]["time"]


def validate(scenario: ScenarioData) -> None:
    jobs = scenario.jobs
    if scenario.timeout is not None:
        given = np.where(scenario.timeout == np.inf, 1, scenario.timeout)
        require_amounts(given, lambda j: f"the timeout of job {jobs[j]!r}", positive=True)
    for job, command in zip(jobs, scenario.commands or (), strict=False):
        if command is not None and (not command.strip() or "\0" in command):
            raise InputError(f"the command of job {job!r} is empty, or holds a null character")
