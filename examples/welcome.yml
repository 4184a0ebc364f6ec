# Greet people who open a pull request from a fork. A push or a renamed rule does not repeat it.
pull_request_rules:
  - name: welcome
    conditions:
      - from-fork
      - -closed
      - -author ~= \[bot\]$
    actions:
      comment:
        message: |
          Thank you, @{{ author }}! A maintainer will look at this soon.
