# Mark what has gone quiet
# Label pull requests that nobody has touched for two months.
- name: stale
  conditions:
    - updated-at < 60 days ago
    - -closed
  actions:
    label:
      add: [stale]
