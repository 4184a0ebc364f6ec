# Both always run: moving any file can break a rule.
- id: pullwright-check
  name: pullwright check
  description: Finds mistakes in the rule file, and paths that no longer exist.
  entry: pullwright check --strict --offline
  language: python
  pass_filenames: false
  always_run: true
- id: pullwright-test
  name: pullwright test
  description: Runs the tests beside the rule file.
  entry: pullwright test
  language: python
  pass_filenames: false
  always_run: true
