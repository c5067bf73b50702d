#!/usr/bin/env python3
"""Prints the hot loop's counts and the compile time of a few kernels, for us and our peers."""

import argparse
import json
import resource
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loop_counts import Counts, count, output_of
from loop_problems import Problem, list_problems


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
    options: argparse.Namespace, target: str, problem: Problem, folder: Path
) -> Iterator[Row]:
    source, binary = folder / "program.mlir", folder / "ours"
    source.write_text(problem.program)
    seconds = cpu_seconds(
        5, options.compiler, source, f"--target={target}", "-o", binary
    )
    yield Row("pcf-mlir", count(binary), seconds)

    for python in options.triton:
        script = Path(__file__).with_name("triton_kernels.py")
        kernel = problem.triton_kernel, json.dumps(problem.triton_constants)
        printed = output_of(python, script, target, folder, *kernel)
        version, times = printed.split(maxsplit=1)
        rows = [
            Row(f"Triton {version}", count(Path(path)), time)
            for path, time in json.loads(times).items()
        ]
        yield min(rows, key=lambda row: (row.counts.spills > 0, row.counts.overhead))

    if options.iree:
        source.write_text(problem.iree_program)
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
    parser.add_argument("--size", type=int, default=4096, help="a GEMM's M, N and K")
    parser.add_argument("names", nargs="*", help="of problems; all by default")
    options = parser.parse_args()

    print("| Target | Problem | Compiler | Overhead | Cover | Spills | Compile time |")
    print("| --- " * 7 + "|")
    for target in ["gfx942", "gfx950"]:
        for problem in list_problems(target, options.size):
            if options.names and problem.name not in options.names:
                continue
            with tempfile.TemporaryDirectory() as folder:
                rows = list(measure(options, target, problem, Path(folder)))
            for row in rows:
                print(
                    f"| {target} | {problem.name} | {row.compiler} "
                    f"| {row.counts.overhead:.1f} | {row.counts.cover:.2f} "
                    f"| {row.counts.spills} | {row.seconds / rows[0].seconds:.1f} |"
                )


if __name__ == "__main__":
    main()
