"""solver.py STEPS: Poisson's equation, by conjugate gradients in 3D and by factors in 2D."""

import sys

import numpy as np
from scipy import sparse
from scipy.sparse import linalg


def laplacian(edge: int, dimensions: int) -> sparse.csr_matrix:
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(edge, edge))
    matrix = line
    for _ in range(dimensions - 1):
        matrix = sparse.kronsum(matrix, line)
    return matrix.tocsr()


steps = int(sys.argv[1])
cube = laplacian(100, 3)
solution, _ = linalg.cg(cube, np.ones(cube.shape[0]), tol=0.0, atol=0.0, maxiter=steps)
square = laplacian(300, 2)
factors, field = linalg.splu(square.tocsc()), np.ones(square.shape[0])
for _ in range(steps // 3):
    field = factors.solve(field / field.max())
print(solution.max(), field.max())
