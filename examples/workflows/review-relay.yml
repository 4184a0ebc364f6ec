# Save as .github/workflows/review-relay.yml if your rules read reviews.
# A review of a fork's pull request gets a token that cannot write. This does nothing but end, which starts Pullwright.
name: Review relay

on:
  pull_request_review:

permissions: {}

jobs:
  relay:
    runs-on: ubuntu-latest
    steps:
      - run: "true"
