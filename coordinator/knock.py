"""Ask a Ray head whether it will have us; print where it listens, or why not. Runs as a subprocess."""

import sys

from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.services import canonicalize_bootstrap_address
from ray._raylet import GcsClient
from ray.exceptions import AuthenticationError

if __name__ == "__main__":
    try:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        address = canonicalize_bootstrap_address("auto") if sys.argv[1] == "auto" else sys.argv[1]
        machines = GcsClient(address=address).get_all_node_info(timeout=10).values()
        print(
            "loopback" if all(m.node_manager_address in ("127.0.0.1", "::1") for m in machines) else "network"
        )
    except AuthenticationError:
        print("the token is missing or wrong; set RAY_AUTH_TOKEN to the cluster's")
        sys.exit(1)
    except Exception as error:
        print(str(error).strip().splitlines()[0])
        sys.exit(1)
