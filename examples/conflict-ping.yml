# Tell the author about each new conflict, and keep a label on for as long as it lasts.
pull_request_rules:
  - name: conflict
    conditions:
      - conflict
      - -closed
    actions:
      label:
        toggle: [needs rebase]
      comment:
        message: "@{{ author }}, this now conflicts with `{{ base }}`. Could you rebase it?"
