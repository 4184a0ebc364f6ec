# Merge what is approved and green, and backport by label: `backport-2.1` goes to the branch `2.1`.
pull_request_rules:
  - name: merge when approved and green
    conditions:
      - "#approved-reviews-by >= 1"
      - "#changes-requested-reviews-by = 0"
      - check-success = test
      - label != hold
    actions:
      merge:
        method: squash

  - name: a push needs a new approval
    conditions:
      - -closed
    actions:
      dismiss_reviews:
        changes_requested: false

  - name: backport
    conditions:
      - label ~= ^backport-
    actions:
      backport:
        from_labels: ^backport-(.+)$
        assignees: ["{{ author }}"]
