#!/usr/bin/env python3
"""Checks and times the layers of workloads.py beside PyTorch, on an AMD or NVIDIA GPU.

It compiles them for the GPU that PyTorch finds. To compile on another machine, fill a
folder there with --save, and give that as --binaries.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def check_assembly(ptx: Path) -> None:
    """ptxas only mentions a spill, or a wgmma that it runs by itself."""
    ptxas = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/ptxas")
    command = [str(ptxas), "-arch=sm_90a", "-v", str(ptx), "-o", os.devnull]
    messages = subprocess.run(
        command, check=True, capture_output=True, text=True
    ).stderr
    if fault := re.search(r"C75.*|[1-9]\d* bytes spill", messages):
        raise RuntimeError(f"{ptx.name}: {fault[0]}")


def compile_layers(folder: Path, target: str, build: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(build / "lib/libPCFLaunchC.so", folder)

    def compile_layer(source: Path) -> None:
        binary = folder / source.stem
        command = [
            build / "bin/pcf-compile",
            source,
            f"--target={target}",
            "-o",
            binary,
        ]
        subprocess.run(list(map(str, command)), check=True)
        if target == "sm_90":
            check_assembly(binary)

    layers = (ROOT / "test/e2e/Inputs/workloads").iterdir()
    plain = ROOT / "test/benchmarks/linear_plain.mlir"
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_layer, [*layers, plain]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="of layers or families; all by default"
    )
    parser.add_argument(
        "--peers", action="store_true", help="add torch.compile, with max-autotune"
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--save", nargs=2, metavar=("TARGET", "FOLDER"), help="only compile"
    )
    parser.add_argument("--binaries", type=Path, help="a folder that --save has filled")
    parser.add_argument("--baseline", type=Path, help="another, to time beside it")
    options = parser.parse_args()
    if options.save:
        compile_layers(Path(options.save[1]), options.save[0], options.build)
        return 0

    # Only timing needs PyTorch.
    import layer_timing

    with tempfile.TemporaryDirectory() as scratch:
        folders = {"ours": options.binaries or Path(scratch)}
        if not options.binaries:
            compile_layers(folders["ours"], layer_timing.find_target(), options.build)
        if options.baseline:
            folders["baseline"] = options.baseline
        return not layer_timing.print_table(set(options.names), folders, options.peers)


if __name__ == "__main__":
    sys.exit(main())
