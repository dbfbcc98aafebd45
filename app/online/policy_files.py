"""Policies as files: versioned JSON, with nothing in it that is run."""

from pathlib import Path

import msgspec

from bidspan.coordinator.stored import load
from bidspan.reports.outputs import check_outputs
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.policy import POLICY_FORMAT, Policy
from bidspan.scenarios.support.files import Output


def load_policy(path: str | Path) -> Policy:
    """Open a file that `train` has saved. Raises InputError if it is missing or holds something else."""
    if not Path(path).is_file():
        raise InputError(f"there is no policy at {path}; `bidspan train --save` makes one")
    try:
        return load(Path(path), Policy, "a policy", POLICY_FORMAT)
    except InputError:
        if b'"schedule":' in Path(path).read_bytes():  # A result's higher format would pass for a newer one.
            raise InputError(f"{path} is a result, not a policy; `bidspan train --save` makes one") from None
        raise


def write_policy(policy: Policy, path: str | Path, *, force: bool = False) -> None:
    """Save a policy. Without `force`, the only file that this replaces is an unedited policy."""
    require_policy(policy)
    output = policy_output(path)
    check_outputs([output], force)
    output.write(msgspec.json.format(msgspec.json.encode(policy), indent=1) + b"\n")


def require_policy(given: object) -> None:
    if not isinstance(given, Policy):
        raise InputError(f"a {type(given).__name__} is no policy; give the `policy` of a result of `train`")


def policy_output(path: str | Path) -> Output:
    return Output(Path(path), "a policy")
