# A small rule file with the kinds of rule that a busy project has. projects.py says what the tests expect of it.
pull_request_rules:
  - name: label-documentation
    conditions:
      - -closed
      - or: [files~=^docs/, files=mkdocs.yml]
    actions:
      label: {add: [documentation]}
      comment: {message: "Documentation preview for #{{ number }} is on its way."}

  - name: label-cpu
    conditions: [files~=cpu]
    actions:
      label: {add: [cpu]}
      assign: {add_users: [dora, emil]}

  - name: label-qwen
    conditions:
      - or: [files~=qwen, title~=Qwen]
    actions:
      label: {add: [qwen]}

  - name: label-bug
    conditions: ['title~=^\[Bug', label!=wontfix]
    actions:
      label: {add: [bug]}

  - name: explain a failed check
    conditions: [-closed, -draft, check-failure=pre-commit]
    actions:
      comment: {message: "@{{ author }}, run pre-commit and push again."}

  - name: report a conflict
    conditions: [-closed, conflict]
    actions:
      label: {add: [needs-rebase]}
      comment: {message: "This conflicts with its base now, @{{ author }}."}

  - name: clear a conflict
    conditions: [-closed, -conflict]
    actions:
      label: {remove: [needs-rebase]}

  - name: keep approved work fresh
    conditions: [-closed, -conflict, label=ready, "#approved-reviews-by > 0", "#commits-behind >= 40"]
    actions:
      rebase:
