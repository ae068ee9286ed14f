#!/bin/sh
# Sweeps into RESULTS/<date>.csv and holds that against the last good night, RESULTS/good.csv. Run again on the same day, it
# finishes that day's file. To accept a night that is slower or has other points, copy its file to good.csv.
# Arguments, such as --threshold 10%, go to the runner.
set -eu

# cron reads no profile and has a short PATH, so paths are in full. Export CUDA_HOME here if CUDA is in an unusual place.
RUNNER=${RUNNER:-$HOME/.cargo/bin/runner}
JOB=${JOB:-$HOME/gemm/nightly.yaml}
RESULTS=${RESULTS:-$HOME/gemm/results}
GPUS=${GPUS:-1}
TIME_LIMIT=${TIME_LIMIT:-6h}

tonight=$RESULTS/$(date +%F).csv
good=$RESULTS/good.csv
mkdir -p "$RESULTS"
if [ -e "$good" ]; then set -- --compare "$good" "$@"; fi

"$RUNNER" "$JOB" --quiet --out "$tonight" --resume --require-gpus "$GPUS" --time-limit "$TIME_LIMIT" "$@"

# Only a good night gets here. Renaming keeps a full disk from leaving half of good.csv.
cp "$tonight" "$good.new"
mv "$good.new" "$good"
