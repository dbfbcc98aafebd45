"""Ask a Ray head whether we may join; print where it listens, or why not. Runs as a subprocess."""

import sys

from ray.exceptions import AuthenticationError

from bidspan.coordinator.runtime.ray_internals import machine_addresses

if __name__ == "__main__":
    try:
        print("loopback" if {*machine_addresses(sys.argv[1], 10)} <= {"127.0.0.1", "::1"} else "network")
    except AuthenticationError:
        print(
            "the token is missing or wrong; set RAY_AUTH_TOKEN to the cluster's, "
            "or RAY_AUTH_MODE=disabled if it has none"
        )
        sys.exit(1)
    except Exception as error:
        print(str(error).strip().splitlines()[0])
        sys.exit(1)
