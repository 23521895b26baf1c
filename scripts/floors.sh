#!/bin/sh
# Prints pip constraints that pin each dependency and extra to the lowest version that we admit.
set -eu
sed -n '/^dependencies = \[/,/^\[project.scripts\]/p' pyproject.toml |
  grep -o '"[^"]*>=[0-9.]*' | sed 's/^"//; s/\[.*\]//; s/>=/==/' | sort -u
