# Label documentation only
# For pull requests in which no changed file lies outside `docs/`.
- name: only documentation
  conditions:
    - files ~= ^docs/
    - -files ~= ^(?!docs/)
  actions:
    label:
      toggle: [docs only]
