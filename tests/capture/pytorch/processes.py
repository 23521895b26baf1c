"""Two real gloo processes on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import graphwidget as gw


def run_ranks(script, folder):
    """Run a script of this folder as ranks 0 and 1. Both must succeed."""
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": str(Path(gw.__file__).parents[1]),
    }
    command = [sys.executable, Path(__file__).with_name(script)]
    ranks = [subprocess.Popen([*command, rank, folder], env=environment) for rank in "01"]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
