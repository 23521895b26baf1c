"""The private member of Python that finding a frame needs."""

import sys

frame_at = sys._getframe
"""The frame that many calls out. Following `f_back` makes an object of each frame on the way."""
