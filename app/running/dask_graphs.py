"""`dask_get`: a scheduler for Dask's collections."""

from functools import partial
from inspect import signature
from typing import Any

from bidspan.coordinator.running.dask_task import call_task
from bidspan.running.api import run
from bidspan.scenarios.errors import InputError, RunError


def dask_get(graph: Any, keys: Any, **options: Any) -> Any:
    """Compute a Dask graph with `run`, as in `dask.compute(..., scheduler=bidspan.dask_get)`.

    Tasks with the same name up to the token make a family. Options of `run`, such as `nodes` and `state`,
    may be given to `compute`; those of other schedulers are ignored. A task's exception is raised as it is.
    """
    try:
        from dask._task_spec import convert_legacy_graph, cull
        from dask.core import flatten
        from dask.local import nested_get
        from dask.utils import key_split
    except ImportError:
        raise InputError("dask_get needs Dask: pip install 'bidspan[dask]'") from None

    wanted = list(flatten([keys]))
    if not wanted:
        return nested_get(keys, {})
    graph = graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph
    tasks = cull(convert_legacy_graph(dict(graph)), wanted)
    names = {
        key: repr(key) for key in sorted(tasks, key=repr)
    }  # Dask's order differs from process to process.
    needs = {key: sorted(task.dependencies, key=repr) for key, task in tasks.items()}
    form = {
        "jobs": [{"id": name, "family": f"{key_split(key)}()"} for key, name in names.items()],
        "dependencies": [{"from": names[other], "to": names[key]} for key in tasks for other in needs[key]],
    }
    calls = {names[key]: partial(call_task, task, needs[key]) for key, task in tasks.items()}
    options = {name: value for name, value in options.items() if name in signature(run).parameters}
    try:
        result = run(form, calls, keep=[names[key] for key in wanted], **options)
    except RunError as error:
        if error.result is None or not isinstance(cause := error.__cause__, Exception):
            raise
        cause.add_note(str(error))
        raise cause from None
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    return nested_get(keys, {key: result.values[names[key]] for key in wanted})
