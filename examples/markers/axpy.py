"""pip install numpy DIR/python && rprof run -- python3 axpy.py

"axpy" does 2 FLOPs for each of 100,000 elements in each of 100 calls: 20,000,000.
"""

import numpy as np
import rprof
from numpy.typing import NDArray


@rprof.region("axpy")
def axpy(a: float, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
    y += a * x


def main() -> None:
    with rprof.region("set-up"):
        x = np.arange(100_000, dtype=np.float64)
        y = np.zeros_like(x)
    for _ in range(100):
        axpy(3.0, x, y)
    print(int(y[-1]))


if __name__ == "__main__":
    main()
