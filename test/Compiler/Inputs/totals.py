"""Prints the totals of a report as a corpus header spells them."""

import json
import sys

kernels = json.load(sys.stdin)["kernels"]
matrix, vector = (
    sum(sum(kernel["flops"][unit].values()) for kernel in kernels)
    for unit in ("matrix", "vector")
)
size = sum(kernel["bytes"] for kernel in kernels)
print(f"// COUNTS: matrix={matrix} vector={vector} bytes={size}")
