#!/bin/bash
#SBATCH --job-name=bidspan
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=00:30:00
#SBATCH --signal=B:TERM@120
#SBATCH --no-kill
#
# Runs a Bidspan command on a Ray cluster made of the job's machines. Activate an environment that all of
# them can see, then:
#
#   sbatch deploy/slurm.sbatch learn jobs.csv --time-limit 600 --out result
#
# Two minutes before the job's time is up, the command is told to write its best schedule so far.
set -euo pipefail

if (($# == 0)); then
    echo "usage: sbatch deploy/slurm.sbatch learn SCENARIO [OPTION]..." >&2
    exit 2
fi

# The token travels in the environment alone: a command line can be read by every user of a machine.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled

port=$((20000 + SLURM_JOB_ID % 10000))
address=$SLURMD_NODENAME:$port
machine=(--block --num-cpus="${SLURM_CPUS_PER_TASK:-1}" --object-store-memory=200000000)
# Ray would offer the whole machine's memory. Of the job's share, 1,000 MB are kept for Ray and the command.
megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * ${SLURM_CPUS_PER_TASK:-1}))}
if ((megabytes > 0)); then
    machine+=(--memory=$(((megabytes > 1200 ? megabytes - 1000 : 200) << 20)))
fi
folder=$(mktemp -d /tmp/bidspan-slurm-XXXXXX)
started=()

stop_started() {
    for process in "${started[@]}"; do
        kill "$process" 2>/dev/null || true
    done
    wait
    rm -rf "$folder"
}
trap stop_started EXIT

await_machines() {
    timeout 300 python - "$address" "$1" <<'PYTHON' || { echo "error: fewer than $1 machines joined $address" >&2; exit 1; }
import sys
import time

import ray

ray.init(address=sys.argv[1], logging_level="error")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
PYTHON
}

# A head asks cloud metadata addresses which cloud it is on, unless its home holds a cluster configuration.
echo '{}' >"$folder/ray_bootstrap_config.yaml"
env HOME="$folder" PYTHONUSERBASE="${PYTHONUSERBASE:-$HOME/.local}" XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}" \
    ray start --head --port="$port" --include-dashboard=false --temp-dir="$folder" "${machine[@]}" >&2 &
started+=($!)
await_machines 1

workers=$((SLURM_JOB_NUM_NODES - 1))
if ((workers > 0)); then
    # Losing one machine must not end the others' step.
    srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
        --exclude="$SLURMD_NODENAME" --export=ALL --no-kill --kill-on-bad-exit=0 --wait=0 \
        ray start --address="$address" "${machine[@]}" >&2 &
    started+=($!)
    await_machines "$SLURM_JOB_NUM_NODES"
fi

bidspan "$@" --address "$address" &
run=$!
trap 'kill -TERM "$run"' TERM
# A signal ends the first wait early; the second then collects the command's own exit code.
wait "$run" || wait "$run"
