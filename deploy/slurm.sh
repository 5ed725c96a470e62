#!/usr/bin/env bash
# A Ray cluster for the length of one sweep. With the environment active:
#     sbatch deploy/slurm.sh paper --out runs
# A job that is pre-empted, or submitted again, goes on where it stopped.
#SBATCH --job-name=ray-imitation
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

export RAY_USAGE_STATS_ENABLED=0
# Other users share these nodes' network, so only this job's processes may join.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN

port=$((20000 + SLURM_JOB_ID % 10000))
# A number, since Ray's resolver misses some names that the system's finds.
address="$(python -c 'import ray; print(ray.util.get_node_ip_address())'):$port"
# Ray would count all of a node's cores, and not the job's share.
common=(--num-cpus="$SLURM_CPUS_PER_TASK" --disable-usage-stats)

ray start --head --port="$port" --include-dashboard=false "${common[@]}"
if ((SLURM_JOB_NUM_NODES > 1)); then
    workers=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --exclude="$SLURMD_NODENAME" ray start --address="$address" --block "${common[@]}" &
fi

# Slurm signals this process, and ends all the others with the job.
exec python -m ray_imitation.sweep "$@" --address="$address" --wait-for-nodes
