#!/bin/sh
# Usage: make-environment.sh NAME FOLDER. Installs requirements/NAME.txt beside its Python and PyTorch.
set -eu
name=$1
folder=$2
pins=$(mktemp)
trap 'rm -f "$pins"' EXIT

venv() {
  "$(sh scripts/find-python.sh "$1")" -m venv --clear "$folder"
}

# PyPI's builds of PyTorch for Linux bring several GB of CUDA libraries. conda-forge's do not.
conda() {
  if ! command -v micromamba >/dev/null; then
    echo "Testing other versions of PyTorch needs micromamba on PATH, for conda-forge's CPU builds." >&2
    echo "Install it (see mamba.readthedocs.io), or run 'make test', which does not need it." >&2
    exit 1
  fi
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge pip "$@"
}

case $name in
  bare) venv 3.10; sh scripts/floors.sh >"$pins" ;;
  heavy) venv 3.11; sh scripts/floors.sh | grep -E '^(circle|mindspore|mlx|paddle|tflite)' >"$pins" ;;
  lowest) conda python=3.10 pytorch-cpu=2.4 numpy=1.26.4; sh scripts/floors.sh | grep -vE '^(numpy|torch)=' >"$pins" ;;
  colab) venv 3.13 ;;
  newest) conda python=3.13 pytorch-cpu=2.14.1 ;;
  *) echo "No such environment: $name" >&2; exit 1 ;;
esac
"$folder/bin/python" -m pip install --quiet --quiet --no-compile -c "$pins" -r "requirements/$name.txt"
