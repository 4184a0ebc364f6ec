# Ask for a complete description. The one comment is kept up to date, and marked as resolved in the end.
pull_request_rules:
  - name: incomplete description
    conditions:
      - -draft
      - -closed
      - or:
          - -body ~= (?im)^#+ *test plan
          - body ~= (?m)^\s*[-*] \[ \]
    actions:
      label:
        toggle: [needs description]
      comment:
        sticky: true
        message: |
          @{{ author }}, before this is reviewed:

          - say how you tested it, under a `## Test plan` heading;
          - tick every box in the description.
