"""The problems of hot_loop.py, in each compiler's own terms."""

from dataclasses import dataclass
from pathlib import Path

INPUTS = Path(__file__).resolve().parents[1] / "e2e/Inputs"
WORKLOADS = INPUTS / "workloads"

# Each chip's fp8, and the Triton kernel that takes it.
FP8 = {"gfx942": ("f8E4M3FNUZ", "gemm_fnuz"), "gfx950": ("f8E4M3FN", "gemm_fp8")}

GEMM = """
!factor = {factor}
!half = tensor<{size}x{size}xf16>
!single = tensor<{size}x{size}xf32>
#all = affine_map<(m, n) -> (m, n)>
func.func @main(%a: !factor, %b: !factor, %bias: tensor<{size}xf32>) -> !half {{
  %zero = arith.constant 0.0 : f32
  %sums = tensor.empty() : !single
  %zeros = linalg.fill ins(%zero : f32) outs(%sums : !single) -> !single
  %product = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> ({b})>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !factor, !factor) outs(%zeros : !single) -> !single
  %out = tensor.empty() : !half
  %result = linalg.generic {{indexing_maps = [#all, affine_map<(m, n) -> (n)>, #all],
      iterator_types = ["parallel", "parallel"]}}
      ins(%product, %bias : !single, tensor<{size}xf32>) outs(%out : !half) {{
  ^bb0(%sum: f32, %shift: f32, %unused: f16):
    %shifted = arith.addf %sum, %shift : f32
    %relu = arith.maximumf %shifted, %zero : f32
    %narrow = arith.truncf %relu : f32 to f16
    linalg.yield %narrow : f16
  }} -> !half
  return %result : !half
}}
"""

# IREE makes one kernel only of its own op.
IREE_ATTENTION = """
!heads = tensor<{heads}x{length}x{head}xbf16>
func.func @main(%q: !heads, %k: !heads, %v: !heads) -> !heads {{
  %scale = arith.constant 0.125 : bf16
  %empty = tensor.empty() : !heads
  %out = iree_linalg_ext.attention <{{indexing_maps = [
      affine_map<(h, m, n, d, e) -> (h, m, d)>, affine_map<(h, m, n, d, e) -> (h, n, d)>,
      affine_map<(h, m, n, d, e) -> (h, n, e)>, affine_map<(h, m, n, d, e) -> ()>,
      affine_map<(h, m, n, d, e) -> (h, m, e)>]}}>
      ins(%q, %k, %v, %scale : !heads, !heads, !heads, bf16) outs(%empty : !heads) {{
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  }} -> !heads
  return %out : !heads
}}
"""

# IREE takes fp4 only as bytes.
IREE_MXFP4 = """
!bytes = tensor<4096x128x16xi8>
!codes = tensor<4096x128x32xf4E2M1FN>
!scales = tensor<4096x128xf8E8M0FNU>
!result = tensor<4096x4096xbf16>
func.func @from_bytes(%a: !bytes, %b: !bytes, %s: !scales, %t: !scales) -> !result {
  %lhs = iree_tensor_ext.bitcast %a : !bytes -> !codes
  %rhs = iree_tensor_ext.bitcast %b : !bytes -> !codes
  %out = call @main(%lhs, %rhs, %s, %t) : (!codes, !codes, !scales, !scales) -> !result
  return %out : !result
}
"""


@dataclass(frozen=True)
class Problem:
    name: str
    program: str
    iree_program: str
    triton_kernel: str
    triton_constants: dict[str, int]


def make_gemm(layout: str, size: int) -> Problem:
    b, row, column = ("n, k", 1, size) if layout == "NxK" else ("k, n", size, 1)
    program = GEMM.format(size=size, b=b, factor=f"tensor<{size}x{size}xf16>")
    constants = {"SIZE": size, "B_ROW": row, "B_COLUMN": column, "STEP": 64}
    return Problem(layout, program, program, "gemm", constants)


def make_attention(name: str, heads: int, length: int, head: int) -> Problem:
    return Problem(
        name,
        (WORKLOADS / f"{name}.mlir").read_text(),
        IREE_ATTENTION.format(heads=heads, length=length, head=head),
        "attention",
        {"LENGTH": length, "HEAD": head},
    )


def make_fp8(target: str, size: int) -> Problem:
    """The NxK problem with factors of the chip's own fp8."""
    ours, tritons = FP8[target]
    factor = f"tensor<{size}x{size}x{ours}>"
    program = GEMM.format(size=size, b="n, k", factor=factor)
    constants = {"SIZE": size, "B_ROW": 1, "B_COLUMN": size, "STEP": 128}
    return Problem("fp8", program, program, tritons, constants)


def make_mxfp4() -> Problem:
    program = (INPUTS / "bench/mxfp4.mlir").read_text()
    wrapped = IREE_MXFP4 + program.replace("func.func", "func.func private")
    return Problem("MXFP4", program, wrapped, "mxfp4", {"SIZE": 4096})


def list_problems(target: str, size: int) -> list[Problem]:
    return [
        make_gemm("NxK", size),
        make_gemm("KxN", size),
        make_fp8(target, size),
        *([make_mxfp4()] if target == "gfx950" else []),
        make_attention("attention_causal", 32, 4096, 128),
        make_attention("attention_bert", 384, 512, 64),
    ]
