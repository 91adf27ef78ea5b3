name: Prove
description: Have the tests of the base judge a pull request, with the settings of the base
inputs:
  base:
    description: The commit that the change builds on
    default: ${{ github.event.pull_request.base.sha }}
  head:
    description: Its last commit
    default: ${{ github.event.pull_request.head.sha }}
  sarif:
    description: A file to write the findings to as SARIF, in place of the report in the log
runs:
  using: composite
  steps:
    # Inputs go through the environment, so that none becomes shell syntax.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        SARIF: ${{ inputs.sarif }}
