# Written by `pullwright init --workflow`. Run that again after changing the rules. (91683c3a41de)
name: Pullwright

on:
  workflow_run:
    workflows:
      - "Pullwright relay"
      - "CI"
    types:
      - completed
  # Commands.
  issue_comment:
    types:
      - created
      - edited
  # CI services other than Actions.
  check_run:
    types:
      - completed
  status:
  # A push to a base branch can change what the rules say of its pull requests.
  push:
    branches:
      - "main"
  # For conditions on time, and for the pull requests of which no event tells.
  schedule:
    - cron: "17,47 * * * *"
  # Evaluates every open pull request.
  workflow_dispatch:

permissions: {}

jobs:
  pullwright:
    if: >-
      (github.event_name != 'workflow_run' ||
      github.event.workflow_run.name != 'Pullwright relay' ||
      github.event.workflow_run.conclusion != 'skipped') &&
      (github.event_name != 'workflow_run' ||
      startsWith(github.event.workflow_run.event, 'pull_request') ||
      github.event.workflow_run.head_branch != github.event.repository.default_branch) &&
      (github.event_name != 'issue_comment' ||
      github.event.issue.pull_request && !startsWith(github.event.comment.body, '<!-- pullwright')) &&
      (github.event_name != 'issue_comment' ||
      contains(github.event.comment.body, '@pullwright') ||
      contains(github.event.comment.body, '@mergify')) &&
      (github.event_name != 'check_run' ||
      !startsWith(github.event.check_run.external_id, 'pullwright:')) &&
      (github.event_name != 'status' ||
      github.event.context != 'Summary' &&
      github.event.context != 'Configuration changed' &&
      github.event.context != 'Mergify Merge Protections' &&
      !startsWith(github.event.context, 'Summary of #') &&
      !endsWith(github.event.context, '(post_check)')) &&
      (github.event_name != 'status' ||
      !contains(github.event.branches.*.name, github.event.repository.default_branch)) &&
      (github.event_name != 'status' ||
      github.event.state != 'pending')
    # One run at a time for each head. A newer run replaces a waiting one, so a command has its own group.
    concurrency:
      group: >-
        pullwright-${{
        github.event.comment.id ||
        github.event.deployment.sha ||
        github.event.workflow_run.head_sha ||
        github.event.pull_request.head.sha ||
        github.event.check_run.head_sha ||
        github.event.sha ||
        format('{0}-{1}', github.event_name, github.ref) }}
    permissions:
      actions: read # for telling workflows apart
      checks: write # for the Summary
      contents: write # for the `merge` action
      pull-requests: write # for labels and comments
      statuses: read # for conditions on checks
    # What follows is yours to change, and is kept when this file is written again.
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # This job may write. Never add a step that checks out or runs a pull request's code.
      - id: pullwright
        uses: OWNER/pullwright@main
