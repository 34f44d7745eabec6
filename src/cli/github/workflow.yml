# Answers comments that start with /kit, from people who may write to this repository.
name: kit

on:
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]

permissions: {}

jobs:
  answer:
    if: >-
      startsWith(github.event.comment.body, '/kit') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # to push a branch
      issues: write # to react and reply
      pull-requests: write # to reply, and to open a pull request
    steps:
      # kit makes its own clone of this repository, so there is no checkout step.
      - name: Fetch kit
        env:
          SOURCE: "@SOURCE@"
          REVISION: "@REVISION@"
        run: |
          git init --quiet kit-source
          git -C kit-source fetch --quiet --depth=1 -- "$SOURCE" "$REVISION"
          git -C kit-source checkout --quiet FETCH_HEAD
      - uses: ./kit-source
        with:
          model: "@MODEL@"
        env:
          @SECRET@: ${{ secrets.@SECRET@ }}
