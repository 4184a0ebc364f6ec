# For Gitea and Forgejo: save as .gitea/workflows/pullwright.yml.
name: Pullwright

on:
  # Runs this file as it is on the base branch. Never add a step that checks out or runs the pull request's code.
  pull_request_target:
    types: [opened, reopened, synchronize, edited, closed, labeled, unlabeled, assigned, unassigned]
  issue_comment:
    types: [created, edited]
  push:
    branches: [main]
  # Commit statuses and reviews of forks start no workflow that has the secret, so those are noticed here.
  schedule:
    - cron: "*/10 * * * *"

concurrency:
  group: pullwright

jobs:
  pullwright:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/pullwright/action@main
        with:
          # A token of an account that may write, with read:user, read:organization, write:issue and write:repository.
          token: ${{ secrets.PULLWRIGHT_TOKEN }}
