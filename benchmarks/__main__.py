"""`python -m benchmarks` runs every benchmark, and `python -m benchmarks memory` only that one."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import feeds, library, long_log, memory, sizes, stalls, throughput, wrk

PARTS = {
    "throughput": throughput.run,
    "wrk": wrk.run,
    "feeds": feeds.run,
    "sizes": sizes.run,
    "library": library.run,
    "long-log": long_log.run,
    "memory": memory.run,
    "stalls": stalls.run,
}

if set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"Choose from: {', '.join(PARTS)}")
print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        PARTS[name](Path(folder))
