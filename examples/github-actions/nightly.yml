# Copy to .github/workflows/. It needs a self-hosted machine with the label `gpu`, and the runner installed on it.
name: Nightly GEMM sweep

env:
  GEMM_RUNNER: runner # on the machine's PATH, or a full path
  JOB: jobs/nightly.yaml
  GPUS: 1
  TIME_LIMIT: 5h # below timeout-minutes, so that a long night still writes its reports
  HISTORY: gemm-results # in the machine's home folder, since each checkout cleans the workspace

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Compare with nothing, and hold later runs against this one
        type: boolean

permissions:
  contents: read

concurrency: gemm-nightly

jobs:
  sweep:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v5

      - name: Sweep, and compare with the last good run
        shell: bash
        env:
          ACCEPT: ${{ inputs.accept }}
        run: |
          mkdir -p "$HOME/$HISTORY" sweep
          good=$HOME/$HISTORY/good.csv
          if [[ -e $good && $ACCEPT != true ]]; then set -- --compare "$good"; fi
          "$GEMM_RUNNER" "$JOB" --out sweep/results.csv --require-gpus "$GPUS" --time-limit "$TIME_LIMIT" \
            --junit sweep/junit.xml --markdown "$GITHUB_STEP_SUMMARY" "$@"

      - name: Keep a good run for the next one
        if: github.ref_name == github.event.repository.default_branch || github.event_name == 'schedule'
        shell: bash
        run: |
          good=$HOME/$HISTORY/good.csv
          cp sweep/results.csv "$good.new"
          mv "$good.new" "$good"

      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: sweep-${{ github.run_attempt }}
          path: sweep/
