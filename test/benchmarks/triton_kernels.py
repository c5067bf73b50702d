"""triton_kernels.py TARGET FOLDER KERNEL CONSTANTS

Compiles a kernel, whose constants are JSON, with each of a few settings into FOLDER.
Prints Triton's version and, as JSON, the CPU seconds of each compile in this warm process.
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
    STEP: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    tl.assume(tile >= 0)
    m = tile // (SIZE // 256) * 256 + tl.arange(0, 256)[:, None]
    n = tile % (SIZE // 256) * 256 + tl.arange(0, 256)[None, :]
    a_tile = a + (m * SIZE + tl.arange(0, STEP)[None, :])
    b_tile = b + (tl.arange(0, STEP)[:, None] * B_ROW + n * B_COLUMN)
    total = tl.zeros((256, 256), tl.float32)
    for _ in range(SIZE // STEP):
        total = tl.dot(tl.load(a_tile), tl.load(b_tile), total)
        a_tile += STEP
        b_tile += STEP * B_ROW
    result = tl.maximum(total + tl.load(bias + n), 0.0)
    tl.store(out + (m * SIZE + n), result.to(tl.float16))


@triton.jit  # type: ignore[untyped-decorator]
def mxfp4(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    tl.assume(tile >= 0)
    m = tile // (SIZE // 256) * 256 + tl.arange(0, 256)
    n = tile % (SIZE // 256) * 256 + tl.arange(0, 256)
    pairs, blocks = tl.arange(0, 128), tl.arange(0, 8)
    a_tile = a + (m[:, None] * (SIZE // 2) + pairs[None, :])
    b_tile = b + (n[None, :] * (SIZE // 2) + pairs[:, None])
    a_scale = a_scales + (m[:, None] * (SIZE // 32) + blocks[None, :])
    b_scale = b_scales + (n[:, None] * (SIZE // 32) + blocks[None, :])
    total = tl.zeros((256, 256), tl.float32)
    for _ in range(SIZE // 256):
        lhs, lhs_scale = tl.load(a_tile), tl.load(a_scale)
        rhs, rhs_scale = tl.load(b_tile), tl.load(b_scale)
        total = tl.dot_scaled(lhs, lhs_scale, "e2m1", rhs, rhs_scale, "e2m1", total)
        a_tile += 128
        b_tile += 128
        a_scale += 8
        b_scale += 8
    tl.store(out + (m[:, None] * SIZE + n[None, :]), total.to(tl.bfloat16))


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    LENGTH: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    tl.assume(tile >= 0)
    features = tl.arange(0, HEAD)
    rows = (tile * 256 + tl.arange(0, 256)[:, None]) * HEAD + features[None, :]
    step = tile * 256 // LENGTH * LENGTH + tl.arange(0, 64)
    key_tile = keys + (step[None, :] * HEAD + features[:, None])
    value_tile = values + (step[:, None] * HEAD + features[None, :])
    query_tile = tl.load(queries + rows)
    scale: tl.constexpr = 1.442695 / HEAD**0.5
    sums = tl.zeros((256, HEAD), tl.float32)
    totals = tl.zeros((256, 1), tl.float32)
    peaks = totals - float("inf")
    for _ in range(LENGTH // 64):
        scores = tl.dot(query_tile, tl.load(key_tile))
        raised = tl.maximum(peaks, tl.max(scores, 1, keep_dims=True) * scale)
        weights, decay = tl.exp2(scores * scale - raised), tl.exp2(peaks - raised)
        totals = totals * decay + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(tl.bfloat16), tl.load(value_tile), sums * decay)
        peaks = raised
        key_tile += 64 * HEAD
        value_tile += 64 * HEAD
    tl.store(out + rows, (sums / totals).to(tl.bfloat16))


# The types of each kernel's buffers, and the sides of instructions that are tried.
KERNELS = {
    "gemm": (gemm, ["fp16", "fp16", "fp32", "fp16"], [16]),
    "gemm_fnuz": (gemm, ["fp8e4b8", "fp8e4b8", "fp32", "fp16"], [16, 32]),
    "gemm_fp8": (gemm, ["fp8e4nv", "fp8e4nv", "fp32", "fp16"], [16, 32]),
    "mxfp4": (mxfp4, ["u8"] * 4 + ["bf16"], [16, 32]),
    "attention": (attention, ["bf16"] * 4, [16, 32]),
}


def compile_kernel(
    target: str, name: str, constants: dict[str, int], settings: dict[str, int]
) -> tuple[bytes, float]:
    function, types, _ = KERNELS[name]
    pointers = {
        argument: f"*{kind}" for argument, kind in zip(function.arg_names, types)
    }
    promises = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    source = triton.compiler.ASTSource(
        function,
        pointers | dict.fromkeys(constants, "constexpr"),
        constants,
        {(index,): promises for index in range(len(pointers))},
    )
    gpu = triton.backends.compiler.GPUTarget("hip", target, 64)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        start = time.process_time()
        kernel = triton.compile(source, gpu, settings | {"num_stages": 2})
        return kernel.asm["hsaco"], time.process_time() - start


def main() -> None:
    target, folder, name, text = sys.argv[1:]
    constants = json.loads(text)
    compile_kernel(target, name, constants, {"num_warps": 8})  # pays for the start-up
    seconds = {}
    for waves, kpack, side in itertools.product(
        [4, 8], [1] if target == "gfx950" else [1, 2], KERNELS[name][2]
    ):
        path = Path(folder, f"{waves}_{kpack}_{side}.hsaco")
        settings = {"num_warps": waves, "kpack": kpack, "matrix_instr_nonkdim": side}
        binary, seconds[str(path)] = compile_kernel(target, name, constants, settings)
        path.write_bytes(binary)
    print(triton.__version__, json.dumps(seconds))


if __name__ == "__main__":
    main()
