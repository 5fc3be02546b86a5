"""A loop that LLVM compiles while the program runs."""

import numba
import numpy as np


@numba.njit
def sum_of_squares(values):
    total = 0.0
    for value in values:
        total += value * value
    return total


print(sum_of_squares(np.linspace(0, 1, 100_000)).hex())
