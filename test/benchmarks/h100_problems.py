#!/usr/bin/env python3
"""h100_problems.py FOLDER

Compiles the problems of h100.py and h100_check.py into FOLDER. It needs no GPU. Copy
FOLDER and these scripts to a machine that has one.
"""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

WEIGHTS = [
    (1000, 1024),
    (200, 4096),
    (512, 25088),
    (4096, 4096),
    (4096, 25088),
    (28672, 8192),
]
ROWS = [1, 2, 4, 8, 16, 32, 64]
CANDIDATES = 8
# The reference of a larger program would take minutes.
MAX_CASE_BYTES = 8e6


class Problem(NamedTuple):
    """A @ B.T in f16. A square one has a bias and a ReLU."""

    m: int
    n: int
    k: int

    @property
    def name(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def is_square(self) -> bool:
        return self.m == self.n

    def write(self) -> str:
        a, b = f"tensor<{self.m}x{self.k}xf16>", f"tensor<{self.n}x{self.k}xf16>"
        wide, out = (f"tensor<{self.m}x{self.n}x{kind}>" for kind in ("f32", "f16"))
        bias = f"tensor<{self.n}xf16>"
        epilogue = f"""
  %rows = linalg.broadcast ins(%bias : {bias}) outs(%narrow : {out}) dimensions = [0]
  %shift = arith.extf %rows : {out} to {wide}
  %shifted = arith.addf %product, %shift : {wide}
  %positive = arith.maximumf %shifted, %zeros : {wide}"""
        return f"""
func.func @main(%a: {a}, %b: {b}{f", %bias: {bias}" * self.is_square}) -> {out} {{
  %zeros = arith.constant dense<0.0> : {wide}
  %narrow = tensor.empty() : {out}
  %product = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%a, %b : {a}, {b}) outs(%zeros : {wide}) -> {wide}{epilogue * self.is_square}
  %out = arith.truncf {"%positive" if self.is_square else "%product"} : {wide} to {out}
  return %out : {out}
}}"""


SQUARES = [Problem(size, size, size) for size in (2048, 4096, 8192)]
SKINNY = [Problem(m, n, k) for m in ROWS for n, k in WEIGHTS]


def run(command: list[object], text: str | None = None) -> None:
    subprocess.run(
        [*map(str, command), "--target=sm_90"], input=text, text=True, check=True
    )


def list_cases(source: Path) -> list[list[str]]:
    """The options for each run that the file's header asks for."""
    lines = source.read_text().splitlines()
    shapes = [
        line.removeprefix("// SHAPES: ") for line in lines if "// SHAPES: " in line
    ]
    precision = ["--full-precision"] * ("// INPUTS: full precision" in lines)
    return [[f"--shapes={sizes}", *precision] for sizes in shapes or [""]]


def count_bytes(compiler: Path, source: Path, shapes: str) -> float:
    command = [str(compiler), str(source), "--target=sm_90", "--report=json", shapes]
    report = subprocess.run(command, capture_output=True, check=False).stdout
    kernels = json.loads(report)["kernels"] if report else []
    return float(sum(kernel.get("bytes") or 0 for kernel in kernels))


def main() -> None:
    folder = Path(sys.argv[1])
    root = Path(__file__).resolve().parents[2]
    tools, corpus = root / "build/bin", root / "test/e2e/Inputs"
    compiler = tools / "pcf-compile"
    (folder / "bench").mkdir(parents=True, exist_ok=True)
    shutil.copy(root / "build/lib/libPCFLaunchC.so", folder)
    shutil.copy(tools / "pcf-launch", folder)

    def compile_problem(problem: Problem) -> None:
        out = folder / problem.name
        run([compiler, "-", f"--candidates={CANDIDATES}", "-o", out], problem.write())
        for strategy in () if problem.is_square else ("matrix", "reduce"):
            forced = [f"--strategy={strategy}", "-o", out / strategy]
            run([compiler, "-", *forced], problem.write())

    def compile_source(source: Path) -> None:
        kind = source.parent.name
        # PyTorch has no tensors of fp4.
        if kind == "bench" and source.stem == "mxfp4":
            return
        if kind == "bench":
            run([compiler, source, "-o", folder / kind / source.stem])
        elif kind not in ("bad", "flops", "workloads", "workloads-small"):
            for index, options in enumerate(list_cases(source)):
                if count_bytes(compiler, source, options[0]) > MAX_CASE_BYTES:
                    continue
                case = folder / "cases" / f"{kind}_{source.stem}_{index}"
                run([tools / "pcf-run", source, *options, f"--save-case={case}"])
                # The planner gives small programs mma.sync. Not each takes this tile.
                forced = [
                    "--target=sm_90",
                    "--tile=128x64x64",
                    f"--save-case={case}_wgmma",
                ]
                command = [tools / "pcf-run", source, *options, *forced]
                subprocess.run(
                    list(map(str, command)), capture_output=True, check=False
                )

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_problem, SQUARES + SKINNY))
        list(pool.map(compile_source, sorted(corpus.glob("*/*.mlir"))))


if __name__ == "__main__":
    main()
