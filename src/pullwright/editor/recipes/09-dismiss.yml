# Review again after a push
# Dismiss approvals when new commits arrive.
- name: a push needs a new approval
  conditions:
    - -closed
  actions:
    dismiss_reviews:
      changes_requested: false
