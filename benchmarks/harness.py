"""What the benchmarks share: claims as mappings, and measurements taken in a process of their own."""

import json
import os
import platform
import resource
import subprocess
import sys
import time
from pathlib import Path


def claim_of(releases, guarantees, records=1, **more):
    return {
        "format": 1,
        "id": "benchmark",
        "title": "Benchmark",
        "asset": "Records",
        "adversary": {"access": "Every output"},
        "allowed_output": "Noisy results",
        "dp": {
            "trust_model": "central",
            "unit": "example",
            "adjacency": "add-remove",
            "bounds": {"records_per_unit": records},
            "accountant": "pld",
            "releases": [{"id": str(number), "mechanisms": each} for number, each in enumerate(releases, 1)],
            "guarantees": guarantees,
        },
        **more,
    }


def sgd(noise, rate, steps):
    keys = {"kind": "dp-sgd", "sampling": "poisson", "clip_norm": 1}
    return {**keys, "noise_multiplier": noise, "sample_rate": rate, "steps": steps}


def best_time(function, seconds=4.0, most=9):
    """The result, and the least time of as many calls as fit in `seconds`."""
    times = []
    while not times or (sum(times) < seconds and len(times) < most):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_megabytes():
    # On Linux ru_maxrss is inherited from the parent process, and VmHWM is not.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_own_process(script, *arguments, timeout=150):
    """What the script prints as JSON, or {"failed": why}."""
    try:
        done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return {"failed": f"over {timeout} s"}
    if done.returncode:
        return {"failed": (done.stderr.strip().splitlines() or ["killed"])[-1].partition(":")[0][:40]}
    return json.loads(done.stdout.splitlines()[-1])


def machine():
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def print_table(heading, rows):
    for row in heading, ["---"] * len(heading), *rows:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
