# Runs a suite on GPU nodes. Copy it to .github/workflows/, and see docs/how-to/suites.md for what it needs.
name: GPU suite

on:
  push:
    branches: [main]
  # No pull request starts it. After reading one, run this by hand with the commit that you read.
  workflow_dispatch:
    inputs:
      commit:
        description: The whole id of a commit to test
        required: false

permissions:
  contents: read

concurrency:
  group: gpu-nodes

jobs:
  suite:
    runs-on: [self-hosted, linux]
    timeout-minutes: 180
    env:
      HOSTS: ${{ vars.GPU_HOSTS }}
      # Leave these two unset for machines that always run.
      GROUP: ${{ vars.GPU_RESOURCE_GROUP }}
      SCALE_SET: ${{ vars.GPU_SCALE_SET }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false

      - name: Start the machines
        id: start
        if: env.SCALE_SET != ''
        run: |
          az login --identity --output none
          az vmss start --resource-group "$GROUP" --name "$SCALE_SET"
          for _ in $(seq 30); do
            muster check --hosts "$HOSTS" --level quick --only host && break
            sleep 10
          done

      # exec, so that a cancellation reaches muster. Earlier benchmarks are kept in the runner's home.
      - name: Run the suite
        run: exec muster suite run suite.yaml --hosts "$HOSTS" --results muster-results --yes

      - name: Publish JUnit, HTML and logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: muster-results-${{ github.run_attempt }}
          path: muster-results

      - name: Stop the machines
        if: always() && env.SCALE_SET != '' && steps.start.outcome != 'skipped'
        run: az vmss deallocate --resource-group "$GROUP" --name "$SCALE_SET"
