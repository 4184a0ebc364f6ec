# Backport by label
# Once merged, `backport-2.1` copies it to the branch `2.1`.
- name: backport
  conditions:
    - label ~= ^backport-
  actions:
    backport:
      from_labels: ^backport-(.+)$
