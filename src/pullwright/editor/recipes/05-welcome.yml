# Welcome contributors
# Greet people who open a pull request from a fork.
- name: welcome
  conditions:
    - from-fork
    - -closed
    - -author ~= \[bot\]$
  actions:
    comment:
      message: Thank you, @{{ author }}! A maintainer will look at this soon.
