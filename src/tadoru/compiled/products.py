"""Matrix products of unlike types, such as an integer design matrix times coefficients.

NumPy has them, but Numba hands products to BLAS, which wants two arrays of the same float type.
"""

import operator
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload


def _mixed_product(a: Any, b: Any) -> Any:
    def matrix_by_vector(a: Any, b: Any) -> Any:
        """Without converting the whole matrix at each call."""
        if a.shape[1] != len(b):
            raise ValueError("a matrix and a vector of unequal sizes cannot be multiplied")
        product = np.empty(len(a))
        for i in range(len(a)):
            total = 0.0
            for j in range(len(b)):
                total += a[i, j] * b[j]
            product[i] = total
        return product

    if not all(isinstance(one, types.Array) and one.ndim in (1, 2) for one in (a, b)):
        return None
    other = b.dtype if a.dtype == types.float64 else a.dtype
    real = isinstance(other, types.Integer | types.Boolean | types.Float)
    if a.dtype == b.dtype or types.float64 not in (a.dtype, b.dtype) or not real:
        return None
    if (a.ndim, b.ndim) == (2, 1):
        return matrix_by_vector
    return lambda a, b: a.astype(np.float64) @ b.astype(np.float64)


@cache
def allow_mixed_products() -> None:
    for product in (operator.matmul, np.dot):
        overload(product, strict=False)(_mixed_product)
