name: Pullwright
description: Runs the repository's pull request rules on the event that started the workflow.
branding:
  icon: git-pull-request
  color: blue
inputs:
  token:
    description: The token to act with. What the job's own token does starts no other workflow; an App's token does.
    default: ${{ github.token }}
  bot-tokens:
    description: Tokens for `bot_account`, as `login=token,other-login=token`.
    default: ""
  dry-run:
    description: With `true`, show what would be done and write nothing.
    default: "false"
runs:
  using: composite
  steps:
    # Nothing is checked out: rules come from the default branch, through the API.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run"
      env:
        PULLWRIGHT_TOKEN: ${{ inputs.token }}
        PULLWRIGHT_BOT_TOKENS: ${{ inputs.bot-tokens }}
        PULLWRIGHT_DRY_RUN: ${{ inputs.dry-run }}
