#!/usr/bin/env python3
"""h100_check.py FOLDER [REPEATS]

Checks what h100_problems.py left in FOLDER on a GPU, 20 times by default: the corpus
against its saved results, and the large programs on sampled elements. To look for races
and bad accesses, run it once under compute-sanitizer --target-processes all.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch  # type: ignore[import-not-found]
from torch.nn import functional  # type: ignore[import-not-found]
from torch_launch import Program

SAMPLES = 256
DYNAMIC_SIZE = 2045
TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "i8": torch.int8,
    "i32": torch.int32,
}
# The programs whose second operand is KxN.
COLUMN_WEIGHTS = {"deep_k", "over_4gib_input", "square_nn"}
ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "dynamic_m": functional.silu,
    "square_bf16_gelu": lambda x: functional.gelu(x, approximate="tanh"),
}


def make_tensor(value: dict[str, list[int | str]]) -> torch.Tensor:
    """Small whole numbers or eighths, so that sums are exact in any order."""
    shape = [size if isinstance(size, int) else DYNAMIC_SIZE for size in value["shape"]]
    tensor = torch.empty(shape, dtype=TYPES[str(value["type"])], device="cuda")
    if tensor.is_floating_point():
        return tensor.random_(-2, 3).div_(8)
    return tensor.random_(-128, 128)


def sample(size: int) -> torch.Tensor:
    indices = torch.randint(size, (SAMPLES,), device="cuda")
    indices[0], indices[-1] = 0, size - 1
    return indices


def compare(name: str, out: torch.Tensor, arguments: list[torch.Tensor]) -> None:
    a, b, *rest = arguments
    rows, columns = sample(out.shape[0]), sample(out.shape[1])
    if a.dim() == 3:
        got, expected = out[rows], a[rows].double() @ b[rows].double()
    else:
        b = b.T if name in COLUMN_WEIGHTS else b
        got, expected = out[rows][:, columns], a[rows].double() @ b[columns].double().T
    for third in rest:
        if third.dim() == 2:
            gate = functional.silu(expected)
            expected = gate * (a[rows].double() @ third[columns].double().T)
        else:
            expected = ACTIVATIONS.get(name, torch.relu)(expected + third[columns])
    rounding = torch.finfo(out.dtype).eps if out.is_floating_point() else 0
    torch.testing.assert_close(got.double(), expected, rtol=rounding, atol=1e-5)


def check_large(library: Path, binary: Path, repeats: int) -> None:
    values = json.loads(Path(f"{binary}.json").read_text())["functions"][0]["values"]
    *arguments, out = (make_tensor(v) for v in values if v["role"] != "workspace")
    program = Program(library, binary, arguments)
    for _ in range(repeats):
        out.view(torch.int8).fill_(-1)
        program(*arguments, out)
        compare(binary.name, out, arguments)


def main() -> int:
    folder = Path(sys.argv[1]).resolve()
    repeats = int(sys.argv[2]) if sys.argv[2:] else 20

    def check_case(case: Path) -> bool:
        options = [f"--case={case}", f"--repeat={repeats}"]
        command = [str(folder / "pcf-launch"), str(case / "binary"), *options]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            print(case.name, run.stderr)
        return run.returncode == 0

    large = [path for path in (folder / "bench").iterdir() if not path.suffix]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(check_case, sorted(folder.glob("cases/*")))
        for binary in sorted(large):
            check_large(folder / "libPCFLaunchC.so", binary, repeats)
        passed = list(results)
    print(f"{sum(passed)} of {len(passed)} cases and all {len(large)} large ones pass")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
