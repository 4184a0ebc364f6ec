# Save as .github/workflows/pullwright.yml, beside review-relay.yml.
name: Pullwright

on:
  # Runs this file as it is on the default branch, with a token that can write, for forks too.
  # That is safe because nothing here checks out or runs the pull request's code. Keep it so.
  pull_request_target:
    types:
      [opened, reopened, synchronize, edited, closed, labeled, unlabeled, assigned, unassigned, locked, unlocked,
       ready_for_review, converted_to_draft, review_requested, review_request_removed]
  issue_comment:
    types: [created, edited]
  # Actions sends no check event for its own checks. Name each workflow whose checks your rules read.
  workflow_run:
    workflows: [CI, Review relay]
    types: [completed]
  # Other CI services.
  check_suite:
    types: [completed]
  status:
  # A push to the base branch can put any pull request in conflict.
  push:
    branches: [main]
  # For conditions on time, and for whatever was missed.
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  pullwright:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && contains(github.event.comment.body, '@'))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # One at a time, so that two runs never post the same comment. Without `queue`, a waiting command would be dropped.
    concurrency:
      group: pullwright
      queue: max
    permissions:
      actions: read # `write` for the github_actions action
      checks: write
      contents: write # `read` will do without merge, update, rebase, squash, backport, copy and delete_head_branch
      deployments: read
      issues: write
      pull-requests: write
      statuses: read
    steps:
      - uses: OWNER/pullwright@main
