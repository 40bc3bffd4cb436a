name: layoutcheck

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  layoutcheck:
    runs-on: ubuntu-latest # or a GPU runner, if the tests launch their kernels
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          pip install pytest triton # and whatever else the tests need
          pip install ./third_party/layoutcheck
      - name: Verify every compile
        run: >-
          layoutcheck run --format github
          --output "markdown=$GITHUB_STEP_SUMMARY"
          --output layoutcheck-logs/report.html
          -- pytest tests
      - name: Keep the report and the faulty logs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: layoutcheck
          path: layoutcheck-logs
