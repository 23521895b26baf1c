#!/bin/sh
# The core tests, with no framework: on the oldest Python with the lowest versions that
# pyproject.toml admits, and on the newest Python with the latest.
set -eu
unset GRAPHWIDGET_REQUIRE_LIBRARIES
lowest=$(sed -n '/^dependencies = \[/,/^\]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml)

run() {
  version=$1
  shift
  "$(sh scripts/find-python.sh "$version")" -m venv ".venv-$version"
  ".venv-$version/bin/python" -m pip install --quiet pytest hypothesis "$@"
  ".venv-$version/bin/python" -m pytest -q -r fE tests/model tests/analysis tests/formats \
    tests/capture tests/view tests/test_public_names.py
}

run 3.10 $lowest
run 3.13 $(echo "$lowest" | sed 's/==.*//')
