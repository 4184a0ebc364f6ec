# The same Action without actions/cache, for runners that cannot fetch it: `uses: OWNER/pullwright/action@main`.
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
  signing-key:
    description: The text of a private SSH key, without a passphrase, that signs commits. It needs `committer`.
    default: ""
  committer:
    description: Who commits, as `Name <address>`. For a signature to be verified, this must be the key's owner.
    default: ""
  cache:
    description: >-
      Whether to keep the installed packages between jobs: `true`, `false`, or `auto`, which does so except on Gitea and
      Forgejo. Whoever can write to the cache can run code in this job.
    default: auto
runs:
  using: composite
  steps:
    # Nothing is checked out: rules come from the default branch, through the API.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/run"
      env:
        PULLWRIGHT_TOKEN: ${{ inputs.token }}
        PULLWRIGHT_BOT_TOKENS: ${{ inputs.bot-tokens }}
        PULLWRIGHT_DRY_RUN: ${{ inputs.dry-run }}
        PULLWRIGHT_SIGNING_KEY: ${{ inputs.signing-key }}
        PULLWRIGHT_COMMITTER: ${{ inputs.committer }}
        PULLWRIGHT_CACHE: ${{ inputs.cache }}
