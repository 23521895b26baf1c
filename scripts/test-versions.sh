#!/bin/sh
# Usage: test-versions.sh NAME FOLDER. Runs the tests that belong to one environment of the matrix.
set -eu
name=$1
pytest="$2/bin/python -m pytest -q -r fER"
core="tests/model tests/analysis tests/formats tests/capture tests/view tests/test_public_names.py"
lab=tests/browser/test_versions.py

if [ "$name" = bare ]; then
  unset GRAPHWIDGET_REQUIRE_LIBRARIES
  exec $pytest $core
fi

export GRAPHWIDGET_REQUIRE_LIBRARIES=1
pytest="$pytest -n 2 --dist loadfile"
case $name in
  lowest)
    # These tests need a later exporter, transformers or peft, or a JAX that slices without gather.
    later="onnx_export or an_onnx_file or exported_program or with_lora or padded_llama"
    later="$later or (test_rules and test_jax) or jax.numpy-slice"
    # pydot 3.0.0 leaves "norm.weight" unquoted, which Graphviz refuses too.
    later="$later or without_them_every_dependency"
    exec $pytest $lab $core -k "not ($later)" ;;
  colab) exec $pytest $lab tests/capture tests/view ;;
  newest) exec $pytest $lab tests/capture tests/formats tests/analysis/diagnose tests/analysis/costs \
    -k "not with_lora" ;;
esac
echo "No such environment: $name" >&2
exit 1
