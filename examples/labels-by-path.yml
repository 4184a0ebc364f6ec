# Label each pull request by the parts of the repository that it touches.
pull_request_rules:
  - name: documentation
    conditions:
      - or:
          - files ~= ^docs/
          - files *= **/*.md
    actions:
      label:
        add: [documentation]

  - name: frontend
    conditions:
      - files *= web/**/*.{ts,tsx,css}
    actions:
      label:
        add: [frontend]

  - name: only tests
    description: No changed file lies outside tests/.
    conditions:
      - "#files > 0"
      - -files ~= ^(?!tests/)
    actions:
      label:
        # Unlike `add`, this takes the label off again when the rule stops matching.
        toggle: [tests only]

  - name: bug fix
    conditions:
      - title ~= (?i)\b(fix|fixes|bug)\b
    actions:
      label:
        add: [bug]
