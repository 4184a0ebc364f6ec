# Label large changes
# Mark what changes over 500 lines, for as long as it does.
- name: large change
  conditions:
    - "#modified-lines > 500"
  actions:
    label:
      toggle: [large]
