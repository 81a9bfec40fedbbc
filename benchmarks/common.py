"""What every benchmark needs: data files, a stopwatch and a table."""

import os
import sys
import time
from pathlib import Path

import pandas as pd


def data_file(name):
    """The path of a file under SKLEARN_GRAPHLEARN_DATA."""
    return Path(os.environ["SKLEARN_GRAPHLEARN_DATA"]) / name


def best_time(function, repeat=3):
    """The fastest of ``repeat`` calls in seconds, which leaves compilation out, and its result."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def show(title, rows):
    """Print a list of dictionaries as a table."""
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format)
    print(f"\n{title}\n{table}", flush=True)


def run_parts(*parts):
    """Call the functions that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
