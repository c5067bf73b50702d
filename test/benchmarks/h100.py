#!/usr/bin/env python3
"""h100.py FOLDER

Checks and times what h100_problems.py left in FOLDER, beside cuBLAS, cuBLASLt and
Triton. Needs an H100, PyTorch and Triton.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch  # type: ignore[import-not-found]
import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from h100_problems import SKINNY, SQUARES, Problem
from torch_launch import Call, Program, time_in_turns

# Five times the L2.
ROTATED_BYTES = 256 << 20
# Rows, columns and depth of a tile, waves and stages.
TRITON_PLANS = [
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 3),
    (256, 128, 64, 8, 4),
    (128, 128, 64, 4, 3),
    (128, 128, 64, 4, 4),
    (128, 128, 32, 4, 4),
]


@triton.jit  # type: ignore[untyped-decorator]
def triton_gemm(
    a: tl.tensor,
    b: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # The grid walks down bands of 8 tiles, for the cache.
    m = (tl.program_id(2) * 8 + tl.program_id(0)) * ROWS + tl.arange(0, ROWS)[:, None]
    n = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    a_tile = a + (m * SIZE + tl.arange(0, DEPTH)[None, :])
    b_tile = b + (n * SIZE + tl.arange(0, DEPTH)[:, None])
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for k in range(0, SIZE, DEPTH):
        total = tl.dot(tl.load(a_tile + k), tl.load(b_tile + k), total)
    result = tl.maximum(total + tl.load(bias + n), 0.0)
    tl.store(out + (m * SIZE + n), result.to(tl.float16))


def run_triton(plan: tuple[int, ...], *values: torch.Tensor) -> None:
    rows, columns, depth, waves, stages = plan
    size = len(values[0])
    triton_gemm[8, size // columns, size // rows // 8](
        *values, size, rows, columns, depth, num_warps=waves, num_stages=stages
    )


def make_random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def measure(folder: Path, problem: Problem, binaries: list[Path]) -> dict[str, float]:
    """The seconds of the binaries, by their names, and of the peers."""
    m, n, k = problem
    a, out = make_random(m, k), make_random(m, n)
    bias = [make_random(n)] * problem.is_square
    copies = 1 if problem.is_square else max(4, ROTATED_BYTES // (2 * n * k) + 1)
    weights = [make_random(n, k) for _ in range(copies)]
    expected = a.double() @ weights[0].double().T
    if bias:
        expected = torch.relu(expected + bias[0])

    library = folder / "libPCFLaunchC.so"
    runners: dict[str, Callable[..., object]] = {
        binary.name: Program(library, binary, [a, weights[0], *bias]).__call__
        for binary in binaries
    }
    if bias:
        runners["cuBLAS"] = lambda a, b, bias, out: torch._addmm_activation(
            bias, a, b.T, out=out
        )
        runners |= {f"Triton{plan}": partial(run_triton, plan) for plan in TRITON_PLANS}
    else:
        runners["cuBLAS"] = lambda a, b, out: torch.mm(a, b.T, out=out)

    contenders: dict[str, list[Call]] = {}
    for name, runner in runners.items():
        calls: list[Call] = [partial(runner, a, b, *bias, out) for b in weights]
        out.fill_(torch.nan)
        calls[0]()
        # cuBLAS may round the parts of a split sum to f16.
        slack = k**0.5 * (4e-3 if name == "cuBLAS" else 5e-4)
        torch.testing.assert_close(out.double(), expected, rtol=2e-3, atol=slack)
        contenders[name] = calls * (10 if problem.is_square else 1)
    return time_in_turns(contenders)


def measure_all(folder: Path, problem: Problem) -> tuple[dict[str, float], float]:
    """All times, and the best of the planner's candidates. The first is its choice."""
    binaries = [path for path in (folder / problem.name).iterdir() if not path.suffix]
    times = measure(folder, problem, sorted(binaries))
    return times, min(seconds for name, seconds in times.items() if name.isdigit())


def main() -> None:
    folder = Path(sys.argv[1])
    versions = f"PyTorch {torch.__version__}, Triton {triton.__version__}"
    print(torch.cuda.get_device_name(), versions)
    print("size | TFLOP/s: ours Triton cuBLASLt | speed over theirs | time over tuned")
    for problem in SQUARES:
        times, tuned = measure_all(folder, problem)
        ours = times["0"]
        peers = [min(times[f"Triton{plan}"] for plan in TRITON_PLANS), times["cuBLAS"]]
        rates = [f"{2e-12 * problem.m**3 / time:.0f}" for time in (ours, *peers)]
        ratios = [f"{time / ours:.2f}" for time in peers]
        print(problem.m, "|", *rates, "|", *ratios, f"| {ours / tuned:.2f}")

    print("MxNxK | us: ours cuBLAS | speed over theirs | time over tuned, over forced")
    speedups: dict[int, list[float]] = {}
    for problem in SKINNY:
        times, tuned = measure_all(folder, problem)
        ours, peer = times["0"], times["cuBLAS"]
        forced = min(times["matrix"], times["reduce"])
        speedups.setdefault(problem.m, []).append(peer / ours)
        print(
            f"{problem.name} | {ours * 1e6:.2f} {peer * 1e6:.2f} | {peer / ours:.2f} |",
            f"{ours / tuned:.2f} {ours / forced:.2f}",
        )
    for rows, ratios_of_rows in speedups.items():
        mean = statistics.geometric_mean(ratios_of_rows)
        print(f"M = {rows}: {mean:.2f} times as fast as cuBLAS in the geometric mean")


if __name__ == "__main__":
    main()
