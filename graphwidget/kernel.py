"""Whether this Python serves a notebook, found without importing IPython."""

import sys


def in_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
