#!/bin/sh
# A sweep in four shards. FOLDER must be one that all nodes see, and a new one for each sweep.
#
#   sbatch sweep.sbatch FOLDER
#   sbatch merge.sbatch FOLDER              waits for the shards
#   sbatch --array=3 sweep.sbatch FOLDER    finishes a shard that was cancelled or ran out of time; then merge again
#
#SBATCH --job-name=gemm-sweep
#SBATCH --array=1-4
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=2:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

RUNNER=${RUNNER:-runner}
JOB=${JOB:-jobs/nightly.yaml}
GPUS=${GPUS:-1}     # as in --gres
SHARDS=${SHARDS:-4} # as in --array. Slurm's own count is 1 for a task that is submitted again

folder=${1:?usage: sbatch sweep.sbatch FOLDER}
mkdir -p "$folder/parts"
exec "$RUNNER" "$JOB" --shard "auto/$SHARDS" --resume --out "$folder/parts/$SLURM_ARRAY_TASK_ID.csv" --require-gpus "$GPUS"
