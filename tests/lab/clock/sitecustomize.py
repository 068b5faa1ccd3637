"""With this directory in PYTHONPATH, a program's wall clock starts at LAB_CLOCK, in epoch seconds."""

import os
import time

_real = time.time
_offset = float(os.environ["LAB_CLOCK"]) - _real()
time.time = lambda: _real() + _offset
