#!/usr/bin/env python3
"""Prints the hot loop's counts and the compile time of one GEMM, for us and our peers."""

import argparse
import json
import resource
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loop_counts import Counts, count, output_of

PROGRAM = """
!half = tensor<{size}x{size}xf16>
!single = tensor<{size}x{size}xf32>
#all = affine_map<(m, n) -> (m, n)>
func.func @main(%a: !half, %b: !half, %bias: tensor<{size}xf32>) -> !half {{
  %zero = arith.constant 0.0 : f32
  %sums = tensor.empty() : !single
  %zeros = linalg.fill ins(%zero : f32) outs(%sums : !single) -> !single
  %product = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> ({b})>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !half, !half) outs(%zeros : !single) -> !single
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


@dataclass(frozen=True)
class Row:
    compiler: str
    counts: Counts
    seconds: float


def cpu_seconds(runs: int, *command: str | Path) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output_of(*command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return statistics.median(once() for _ in range(runs))


def measure(
    options: argparse.Namespace, target: str, layout: str, folder: Path
) -> Iterator[Row]:
    source, binary = folder / "gemm.mlir", folder / "ours"
    b = "n, k" if layout == "NxK" else "k, n"
    source.write_text(PROGRAM.format(size=options.size, b=b))
    seconds = cpu_seconds(
        5, options.compiler, source, f"--target={target}", "-o", binary
    )
    yield Row("pcf-mlir", count(binary), seconds)

    for python in options.triton:
        script = Path(__file__).with_name("triton_gemm.py")
        printed = output_of(python, script, target, str(options.size), layout, folder)
        version, times = printed.split(maxsplit=1)
        rows = [
            Row(f"Triton {version}", count(Path(path)), time)
            for path, time in json.loads(times).items()
        ]
        yield min(rows, key=lambda row: (row.counts.spills > 0, row.counts.overhead))

    if options.iree:
        flags = [
            "--iree-hal-target-device=hip",
            f"--iree-rocm-target={target}",
            "--iree-opt-level=O3",
            f"--iree-hal-dump-executable-binaries-to={folder / 'iree'}",
        ]
        seconds = cpu_seconds(1, options.iree, source, *flags, "-o", folder / "vmfb")
        version = output_of(options.iree, "--version").split("version ")[1].split()[0]
        (code,) = (folder / "iree").glob("*.hsaco")
        yield Row(f"IREE {version}", count(code), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="build/bin/pcf-compile")
    parser.add_argument(
        "--triton", action="append", default=[], help="a Python that has Triton"
    )
    parser.add_argument("--iree", help="the path of iree-compile")
    parser.add_argument("--size", type=int, default=4096, help="M, N and K")
    options = parser.parse_args()

    print("| Target | B | Compiler | Overhead | Cover | Spills | Compile time |")
    print("| --- " * 7 + "|")
    for target in ["gfx942", "gfx950"]:
        for layout in ["NxK", "KxN"]:
            with tempfile.TemporaryDirectory() as folder:
                rows = list(measure(options, target, layout, Path(folder)))
            for row in rows:
                print(
                    f"| {target} | {layout} | {row.compiler} "
                    f"| {row.counts.overhead:.1f} | {row.counts.cover:.2f} "
                    f"| {row.counts.spills} | {row.seconds / rows[0].seconds:.1f} |"
                )


if __name__ == "__main__":
    main()
