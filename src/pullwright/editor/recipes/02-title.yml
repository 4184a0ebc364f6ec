# Label by title
# Label pull requests whose title has one of a few words.
- name: bug fix
  conditions:
    - title ~= (?i)\b(fix|fixes|bug)\b
  actions:
    label:
      add: [bug]
