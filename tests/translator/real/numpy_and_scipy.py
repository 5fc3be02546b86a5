"""Dense, sparse and spectral work, printed to the last bit."""

import numpy as np
from scipy import fft, linalg, sparse

a = np.random.default_rng(1).random((200, 200))
print((a @ a).sum().hex())
print(linalg.solve(a, np.exp(a[0])).sum().hex())
print(np.abs(fft.fft2(a)).sum().hex())
print((sparse.csr_matrix(a * (a > 0.9)) @ a[1]).sum().hex())
