# Runs a suite on GPU nodes. docs/how-to/suites.md says what it needs.
trigger:
  batch: true
  branches:
    include: [main]

# No pull request starts it. After reading one, run it by hand on refs/pull/NUMBER/merge.
pr: none

parameters:
  - {name: pool, type: string, default: gpu-ci}
  - {name: hosts, type: string, default: "gpu[01-04]"}
  # Leave scaleSet as "none" for machines that always run.
  - {name: resourceGroup, type: string, default: none}
  - {name: scaleSet, type: string, default: none}

jobs:
  - job: suite
    # A branch policy can start a pipeline in spite of `pr: none`.
    condition: and(succeeded(), ne(variables['System.PullRequest.IsFork'], 'True'))
    pool:
      name: ${{ parameters.pool }}
    timeoutInMinutes: 180
    cancelTimeoutInMinutes: 15
    workspace:
      clean: all
    variables:
      GPU_HOSTS: ${{ parameters.hosts }}
      GROUP: ${{ parameters.resourceGroup }}
      SCALE_SET: ${{ parameters.scaleSet }}
    steps:
      - checkout: self
        persistCredentials: false

      - bash: |
          set -e
          az login --identity --output none
          az vmss start --resource-group "$GROUP" --name "$SCALE_SET"
          for _ in $(seq 30); do
            muster check --hosts "$GPU_HOSTS" --level quick --only host && break
            sleep 10
          done
        displayName: Start the machines
        condition: and(succeeded(), ne(variables['SCALE_SET'], 'none'))

      # exec, so that a cancellation reaches muster. Earlier benchmarks are kept in the agent's home.
      - bash: exec muster suite run suite.yaml --hosts "$GPU_HOSTS" --results muster-results --yes
        displayName: Run the suite

      - bash: az vmss deallocate --resource-group "$GROUP" --name "$SCALE_SET"
        displayName: Stop the machines
        condition: and(always(), ne(variables['SCALE_SET'], 'none'))

      - task: PublishTestResults@2
        condition: always()
        inputs:
          testResultsFormat: JUnit
          testResultsFiles: muster-results/junit.xml

      - publish: muster-results
        displayName: Publish HTML and logs
        condition: always()
        artifact: muster-results-$(System.JobAttempt)
