#!/bin/sh
# Joins the shards of sweep.sbatch in FOLDER/merged.csv, and fails if a point is missing or did not pass.
#
# With the sweep's name, `singleton` waits for all your earlier tasks of that name, however they end.
#SBATCH --job-name=gemm-sweep
#SBATCH --dependency=singleton
#SBATCH --time=10
set -eu

RUNNER=${RUNNER:-runner}

folder=${1:?usage: sbatch merge.sbatch FOLDER}
exec "$RUNNER" merge "$folder"/parts/*.csv --out "$folder/merged.csv" --force
