name: Backmerge
description: Carry commits to release branches with xab, and keep one pull request for each up to date
inputs:
  source:
    description: The branch to take commits from
    default: main
  targets:
    description: The branches that lack them, one a line. With none, the labels of `pr` name them
  pr:
    description: Carry only this merged pull request, on a work branch of its own
  verify:
    description: A command that every commit must pass
  arguments:
    description: More arguments for xab, one a line
    default: --no-agent
  provider:
    description: github or forgejo
    default: github
  token:
    description: It must be allowed to push and to open pull requests
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # Inputs go through the environment, so that none becomes shell syntax.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        SOURCE: ${{ inputs.source }}
        TARGETS: ${{ inputs.targets }}
        PR: ${{ inputs.pr }}
        VERIFY: ${{ inputs.verify }}
        ARGUMENTS: ${{ inputs.arguments }}
        PROVIDER: ${{ inputs.provider }}
        TOKEN: ${{ inputs.token }}
