name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install ".[test]" ruff mypy import-linter
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: lint-imports --no-cache

  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest versions that pyproject.toml accepts.
          - { os: ubuntu-latest, python: "3.11", pins: numba==0.62.1 numpy==2.0.0 scipy==1.13.0 }
          - { os: ubuntu-latest, python: "3.14" }
          - { os: windows-latest, python: "3.12" }
          - { os: macos-latest, python: "3.13" }
          - { os: macos-15-intel, python: "3.12" }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install R and coda, for the tests of the R package and of CODA files
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends r-cran-coda r-cran-posterior
      - name: Install, as a user would
        run: python -m pip install ".[test]" ${{ matrix.pins }}
      - name: Run the installed copy, away from the checkout, which also fills the kernel cache
        working-directory: ${{ runner.temp }}
        run: pybugs examples jeremy
      - name: Install the R package from the wheel, and check it
        if: runner.os == 'Linux'
        run: |
          pybugs install-r --lib "$RUNNER_TEMP/r-library"
          echo "PYBUGS_TEST_R_LIBRARY=$RUNNER_TEMP/r-library" >> "$GITHUB_ENV"
          .ci/check-r
      - run: python -m pytest -n auto
