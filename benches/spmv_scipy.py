"""Prints SciPy's version, then its best seconds to read each file and to multiply by it.

Usage: spmv_scipy.py FILE...
"""

import importlib
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy
import scipy.io


def best(work: Callable[[], object], repeats: int, rounds: int) -> float:
    least = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        least = min(least, (time.perf_counter() - start) / repeats)
    return least


def main() -> None:
    try:
        reader = importlib.import_module("scipy.io._fast_matrix_market")
    except ImportError:
        print(scipy.__version__, "(whose reader is the slow one, from before 1.12)")
    else:
        vars(reader)["PARALLELISM"] = 1
        print(scipy.__version__)
    for path in sys.argv[1:]:
        read_seconds = best(partial(scipy.io.mmread, path), 1, 2)
        matrix = scipy.io.mmread(path).tocsr().real.astype(np.float64)
        x = 1.0 + np.arange(matrix.shape[1]) % 7
        repeats = 1 + 300_000 // (matrix.nnz + 3000)
        rounds = 40 if matrix.nnz < 1_000_000 else 1
        print(read_seconds, best(partial(matrix.__matmul__, x), repeats, rounds))


if __name__ == "__main__":
    main()
