#!/bin/sh
# Usage: test-versions.sh NAME FOLDER. Runs the tests that belong to one environment of the matrix.
set -eu
name=$1
pytest="$2/bin/python -m pytest -q -r fE"
core="tests/model tests/analysis tests/formats tests/capture tests/view tests/test_public_names.py"
lab=tests/browser/test_versions.py

if [ "$name" = bare ]; then
  unset GRAPHWIDGET_REQUIRE_LIBRARIES
  exec $pytest $core
fi

export GRAPHWIDGET_REQUIRE_LIBRARIES=1
pytest="$pytest -n 2 --dist loadfile"
case $name in
  # Today's ONNX exporter is younger than this PyTorch.
  lowest) exec $pytest $lab $core --ignore=tests/formats/test_onnx_exports.py ;;
  colab) exec $pytest $lab tests/analysis tests/capture tests/view ;;
  newest) exec $pytest $lab $core ;;
esac
echo "No such environment: $name" >&2
exit 1
