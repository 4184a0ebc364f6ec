# pullwright test --config examples/labels-by-path.yml
tests:
  - name: a style sheet is frontend
    facts:
      title: Fix the focus ring
      files: [web/login/form.css]
    expect:
      labels: [frontend, bug]

  - name: a prefix is not a fix
    facts:
      title: Add a prefix option
    expect:
      labels: {has_not: [bug]}

  - name: tests with a source file are not only tests
    facts:
      files: [tests/test_login.py, src/login.py]
      label: [tests only]
    expect:
      labels: []
