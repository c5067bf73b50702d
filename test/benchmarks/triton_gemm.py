"""triton_gemm.py TARGET SIZE LAYOUT FOLDER

Compiles relu(A @ B + bias) with each of a few settings into FOLDER. Prints Triton's
version and, as JSON, the CPU seconds of each compile in this warm process.
"""

import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]


@triton.jit  # type: ignore[untyped-decorator]
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    B_ROW: tl.constexpr,
    B_COLUMN: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    tl.assume(tile >= 0)
    m = tile // (SIZE // 256) * 256 + tl.arange(0, 256)[:, None]
    n = tile % (SIZE // 256) * 256 + tl.arange(0, 256)[None, :]
    a_tile = a + (m * SIZE + tl.arange(0, 64)[None, :])
    b_tile = b + (tl.arange(0, 64)[:, None] * B_ROW + n * B_COLUMN)
    total = tl.zeros((256, 256), tl.float32)
    for _ in range(SIZE // 64):
        total = tl.dot(tl.load(a_tile), tl.load(b_tile), total)
        a_tile += 64
        b_tile += 64 * B_ROW
    result = tl.maximum(total + tl.load(bias + n), 0.0)
    tl.store(out + (m * SIZE + n), result.to(tl.float16))


def compile_gemm(
    target: str, size: int, layout: str, waves: int, kpack: int
) -> tuple[bytes, float]:
    row, column = (1, size) if layout == "NxK" else (size, 1)
    sizes = {"SIZE": size, "B_ROW": row, "B_COLUMN": column}
    pointers = {"a": "*fp16", "b": "*fp16", "bias": "*fp32", "out": "*fp16"}
    promises = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    source = triton.compiler.ASTSource(
        gemm,
        pointers | dict.fromkeys(sizes, "constexpr"),
        sizes,
        {(index,): promises for index in range(len(pointers))},
    )
    settings = {"num_warps": waves, "kpack": kpack, "matrix_instr_nonkdim": 16}
    gpu = triton.backends.compiler.GPUTarget("hip", target, 64)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        start = time.process_time()
        kernel = triton.compile(source, gpu, settings | {"num_stages": 2})
        return kernel.asm["hsaco"], time.process_time() - start


def main() -> None:
    target, size, layout, folder = sys.argv[1:]
    compile_gemm(target, int(size), layout, 8, 1)  # pays for Triton's start-up
    seconds = {}
    for waves, kpack in itertools.product(
        [4, 8], [1] if target == "gfx950" else [1, 2]
    ):
        path = Path(folder, f"{waves}_{kpack}.hsaco")
        binary, seconds[str(path)] = compile_gemm(
            target, int(size), layout, waves, kpack
        )
        path.write_bytes(binary)
    print(triton.__version__, json.dumps(seconds))


if __name__ == "__main__":
    main()
