#!/bin/sh
# Prints an indexed Job that runs a sweep in shards, for Kubernetes 1.29 or later.
#
#   ./job.sh | kubectl create -f -
#   runner merge FOLDER/parts/*.csv --out FOLDER/merged.csv     afterwards, wherever the volume is mounted
set -eu

IMAGE=${IMAGE:-your-image}   # with the runner on its PATH, NVRTC and cuBLAS
CLAIM=${CLAIM:-gemm-results} # a ReadWriteMany volume claim, mounted at /data
JOB=${JOB:-/data/nightly.yaml}
FOLDER=${FOLDER:-/data/$(date +%F)}
GPUS=${GPUS:-1} # for each pod
SHARDS=${SHARDS:-4}

cat <<YAML
apiVersion: batch/v1
kind: Job
metadata:
  name: gemm-sweep-$(date +%Y%m%d-%H%M%S)
spec:
  completionMode: Indexed
  completions: $SHARDS
  parallelism: $SHARDS
  # A pod that was evicted or killed is replaced, and resumes its shard.
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # A failed row or a wrong job file would be the same again.
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: runner
          image: "$IMAGE"
          command: [runner, "$JOB", --shard, auto/$SHARDS, --resume, --require-gpus, "$GPUS"]
          args: [--out, "$FOLDER/parts/\$(JOB_COMPLETION_INDEX).csv"]
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: $GPUS, memory: 16Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: "$CLAIM"}
YAML
