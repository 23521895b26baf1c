#!/bin/sh
# The tests compare against Graphviz and drive real browsers. Installs the missing ones.
set -eu
missing=
command -v dot >/dev/null || missing="$missing graphviz"
command -v chromium >/dev/null || command -v chromium-browser >/dev/null ||
  command -v google-chrome >/dev/null || missing="$missing chromium fonts-liberation"
command -v firefox-esr >/dev/null || command -v firefox >/dev/null || missing="$missing firefox-esr"
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing
elif command -v dot >/dev/null; then
  echo "Not found:$missing. Playwright installs its own Chromium; the Firefox test skips." >&2
else
  echo "The tests need Graphviz. Install these with your package manager:$missing" >&2
  exit 1
fi
