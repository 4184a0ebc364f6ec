# Flag conflicts
# Keep a label on while a pull request conflicts, and tell its author once.
- name: conflict
  conditions:
    - conflict
    - -closed
  actions:
    label:
      toggle: [needs rebase]
    comment:
      message: "@{{ author }}, this now conflicts with `{{ base }}`. Could you rebase it?"
