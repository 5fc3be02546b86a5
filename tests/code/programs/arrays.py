import sys

import numpy as np

a, b = np.ones((600, 600)), np.ones((60, 60))
for _ in range(18):
    a @ a  # large
    for _ in range(500):
        b @ b  # small

if sys.argv[1:]:
    from numba import njit

    @njit
    def squares(x):
        total = 0.0
        for _ in range(100):
            for i in range(x.size):
                total += x[i] * x[i]
        return total

    squares(a.ravel())  # numba
