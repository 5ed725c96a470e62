#!/usr/bin/env bash
# A Ray cluster for the length of one sweep. With the environment active:
#     sbatch deploy/slurm.sh paper --out runs
# Add --gpus-per-node=1 after sbatch for GPUs. A job that is pre-empted, or submitted again,
# continues where it stopped.
#SBATCH --job-name=ray-imitation
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

# Other users share these nodes, so the job has its own token, folder and ports.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
RAY_TMPDIR=$(mktemp -d /tmp/ray-XXXXXX) # short, since sockets lie below it
trap 'rm -rf "$RAY_TMPDIR"' EXIT
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR RAY_USAGE_STATS_ENABLED=0
export DASHBOARD_METRIC_PORT=0 AUTOSCALER_METRIC_PORT=0 # 0 is any free port
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}

free_port() {
    python -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'
}

# Ray would count all of a node's cores, GPUs and memory, and not the job's share.
start_node() {
    local bytes=$((${SLURM_MEM_PER_NODE:-SLURM_MEM_PER_CPU * SLURM_CPUS_PER_TASK} * 2 ** 20))
    local memory=()
    ((bytes == 0)) || memory=(--memory=$((bytes * 7 / 10)) --object-store-memory=$((bytes / 10)))
    # Unless this file is in its home, Ray asks cloud metadata addresses what machine it is on.
    (umask 077 && mkdir -p "$RAY_TMPDIR") && echo '{}' >"$RAY_TMPDIR/ray_bootstrap_config.yaml" &&
        HOME=$RAY_TMPDIR ray start "$@" --disable-usage-stats ${memory[@]+"${memory[@]}"} \
            --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" \
            --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
}

start_head() {
    port=$(free_port)
    start_node --head --node-ip-address="$head" --port="$port" --include-dashboard=false \
        --ray-client-server-port="$(free_port)"
}

start_worker() {
    trap 'rm -rf "$RAY_TMPDIR"' EXIT
    thrice start_node --address="$1" --block
}

# Ray gives a node 30 seconds to start, which a busy one or a slow disk can miss.
thrice() { "$@" || "$@" || "$@"; }
export -f start_node start_worker thrice

# A number, since Ray's resolver misses some names that the system's finds.
head=$(echo "$(hostname -i) $(hostname -I)" | tr ' ' '\n' | awk '/^[0-9.]+$/ && !/^127/ && !n++')
thrice start_head

python -m ray_imitation.sweep "$@" --address="$head:$port" --wait-for-nodes &
sweep=$!
trap 'kill "$sweep"; wait "$sweep"; exit 1' TERM

workers=$((SLURM_JOB_NUM_NODES - 1))
if ((workers)); then
    {
        # shellcheck disable=SC2016 # for the worker's shell to expand
        srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
            --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 --wait=0 --export=ALL \
            bash -c 'start_worker "$0"' "$head:$port" || true
        kill $$ 2>/dev/null && echo "Error: srun ended, so no worker is left. Submit the job again." >&2
    } &
fi
wait "$sweep" # Slurm ends all the other processes with the job
