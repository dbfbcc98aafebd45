"""Sends a user's class to the actors by value, so that their machines need not have its file."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ray import cloudpickle

from bidspan.scenarios.errors import InputError


@contextmanager
def by_value(instance: object, what: str) -> Iterator[None]:
    """Within the block, the modules of its class and of the bases are pickled with their code.

    If they hold something that cannot be pickled, the actors import them instead.
    """
    installed = {"bidspan", "__main__", *sys.stdlib_module_names}
    names = {
        kind.__module__ for kind in type(instance).__mro__ if kind.__module__.split(".")[0] not in installed
    }
    with ExitStack() as stack:
        for name in (names & sys.modules.keys()) - cloudpickle.cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        if _pickling_error(instance):
            stack.close()
            if cause := _pickling_error(instance):
                raise InputError(f"{what} cannot be sent to the actors: {cause}")
        yield


def _pickling_error(instance: object) -> str:
    try:
        cloudpickle.dumps(instance)
    except Exception as error:
        return str(error) or type(error).__name__
    return ""
