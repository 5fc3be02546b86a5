"""Multiplies two 2000 x 2000 matrices."""

import numpy as np

a = np.ones((2000, 2000))
b = np.full((2000, 2000), 2.0)
print((a @ b)[7, 11])
