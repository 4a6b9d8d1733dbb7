"""The one way in which both sides are timed, and their memory measured."""

import os
import re
import time
from pathlib import Path

#: On a busy machine, set BENCH_CPU_TIME and use one thread.
CLOCK = time.process_time if "BENCH_CPU_TIME" in os.environ else time.perf_counter
PEER_PYTHON = os.environ.get("PEER_PYTHON", Path(__file__).parents[1] / ".venv-peers/bin/python")


def best_time(work, seconds=2.0, runs=3):
    """The fastest of at least so many runs after a warm-up, and the last result."""
    work()
    times = []
    while len(times) < runs or sum(times) < seconds:
        began = CLOCK()
        result = work()
        times.append(CLOCK() - began)
    return min(times), result


def peak_memory():
    """The most that this process has held, in GiB. It needs Linux."""
    status = Path("/proc/self/status").read_text("utf-8")
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 2**20
