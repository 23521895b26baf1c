#!/bin/sh
# Prints the path of a Python of the given version: from PATH, pyenv, or else fetched by uv.
set -eu
version=$1
for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
  if "$python" -c 'import sys; print(sys.executable)' 2>/dev/null; then exit 0; fi
done
.venv/bin/python -m pip install --quiet uv >&2
.venv/bin/uv python install --no-bin "$version" >&2
.venv/bin/uv python find "$version"
