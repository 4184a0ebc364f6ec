# Merge when approved and green
# Squash what has an approval, a passing check and no `hold` label.
- name: merge when approved and green
  conditions:
    - check-success = test
    - "#approved-reviews-by >= 1"
    - "#changes-requested-reviews-by = 0"
    - label != hold
  actions:
    merge:
      method: squash
