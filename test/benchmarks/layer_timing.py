"""The table of layers.py.

A time is the median replay of a graph of calls, with the contenders in turns. An error is
the RMS distance from the same code in f32, over that result's RMS. Ours is right if its
error is at most 1.5 times that of the code as written, run op by op, plus 0.001.
"""

import json
import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch  # type: ignore[import-not-found]
from torch_launch import Call, Program, time_in_turns
from workloads import WORKLOADS, Function, Workload

TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
# Small inputs rotate through this much, to come from memory and not from a cache.
ROTATED_BYTES = 512 << 20
MOST_COPIES = 16


class Row(NamedTuple):
    workload: Workload
    kernels: int
    is_right: bool
    seconds: dict[str, float]

    @property
    def speed(self) -> float:
        peers = (
            time
            for name, time in self.seconds.items()
            if name in ("library", "compiled")
        )
        return min(peers) / self.seconds["ours"] if self.is_right else 0


def find_target() -> str:
    device = torch.cuda.get_device_properties()
    if torch.version.hip:
        return str(device.gcnArchName).partition(":")[0]
    return f"sm_{device.major}{device.minor}"


def load(binary: Path, inputs: list[torch.Tensor]) -> tuple[Function, int]:
    """A function that runs the binary, and how many kernels it launches."""
    program = Program(binary.with_name("libPCFLaunchC.so"), binary, inputs)
    entry = json.loads(Path(f"{binary}.json").read_text())["functions"][0]
    types = [
        TYPES[value["type"]] for value in entry["values"] if value["role"] == "output"
    ]
    outputs = [
        torch.full(program.get_output_shape(index), torch.nan, dtype=kind)
        for index, kind in enumerate(types)
    ]

    def run(*values: torch.Tensor) -> list[torch.Tensor]:
        program(*values, *outputs)
        return outputs

    return run, len(entry["launches"])


def find_error(results: Any, exact: Any) -> float:
    lists = (
        [values] if torch.is_tensor(values) else values for values in (results, exact)
    )
    return max(
        float(((got.float() - want.float()).norm() / want.float().norm()).nan_to_num(1))
        for got, want in zip(*lists, strict=True)
    )


def choose_library(
    workload: Workload, sets: list[list[torch.Tensor]]
) -> tuple[Function, list[list[torch.Tensor]]]:
    """PyTorch has some of the vendors' kernels only for some GPUs."""
    if workload.vendor:
        try:
            packed = [workload.repack(*s) for s in sets] if workload.repack else sets
            workload.vendor(*packed[0])
            time_in_turns({"trial": [partial(workload.vendor, *packed[0])]}, replays=1)
            return workload.vendor, packed
        except (RuntimeError, AttributeError) as error:
            print(
                f"{workload.name}: the library is the plain code, since {error}",
                file=sys.stderr,
            )
    return workload.function, sets


def measure(workload: Workload, folders: dict[str, Path], with_compiled: bool) -> Row:
    inputs = workload.make_inputs()
    exact = workload.function(
        *(t.float() if t.dtype == torch.bfloat16 else t for t in inputs)
    )
    copies = min(MOST_COPIES, -(-ROTATED_BYTES // sum(t.nbytes for t in inputs)))
    sets = [[t.clone() for t in inputs] for _ in range(copies)] * -(-4 // copies)
    runners = {"library": choose_library(workload, sets)}
    if with_compiled:
        torch.compiler.reset()
        function, packed = runners["library"]
        runners["compiled"] = (
            torch.compile(function, mode="max-autotune-no-cudagraphs", dynamic=False),
            packed,
        )
    kernels = {}
    for name, folder in folders.items():
        function, kernels[name] = load(folder / workload.name, inputs)
        runners[name] = function, sets

    allowed = 1.5 * find_error(workload.function(*inputs), exact) + 1e-3
    is_right = find_error(runners["ours"][0](*inputs), exact) <= allowed
    calls: dict[str, list[Call]] = {
        name: [partial(run, *s) for s in data] for name, (run, data) in runners.items()
    }
    return Row(workload, kernels["ours"], is_right, time_in_turns(calls))


def print_epilogue_cost(workload: Workload, folder: Path) -> None:
    inputs = workload.make_inputs()
    calls: dict[str, list[Call]] = {
        name: [partial(load(folder / name, values)[0], *values)] * 8
        for name, values in ((workload.name, inputs), ("linear_plain", inputs[:2]))
    }
    seconds = time_in_turns(calls)
    ratio = seconds[workload.name] / seconds["linear_plain"]
    print(f"{workload.name} takes {ratio:.2f} times as long as its product alone")


def print_table(names: set[str], folders: dict[str, Path], with_compiled: bool) -> bool:
    """Gives whether all results are right."""
    if unknown := names - {name for w in WORKLOADS for name in (w.name, w.family)}:
        sys.exit(f"there is no layer or family {', '.join(sorted(unknown))}")
    torch.set_default_device("cuda")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    columns = [*folders, "library", *["compiled"] * with_compiled]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; microseconds")
    print("| Layer | Kernels |", " | ".join(columns), "| Speed |")
    print("| --- " * (len(columns) + 3) + "|")
    rows = []
    for workload in WORKLOADS:
        if not names or names & {workload.name, workload.family}:
            row = measure(workload, folders, with_compiled)
            rows.append(row)
            times = " | ".join(f"{row.seconds[name] * 1e6:.1f}" for name in columns)
            speed = f"{row.speed:.2f}" if row.is_right else "WRONG"
            print(
                f"| `{workload.name}` | {row.kernels} | {times} | {speed} |", flush=True
            )
    for family in [*dict.fromkeys(row.workload.family for row in rows), "all"]:
        speeds = [row.speed for row in rows if family in (row.workload.family, "all")]
        mean = statistics.geometric_mean(speeds) if all(speeds) else 0
        print(
            f"{family}: {mean:.2f} of the faster peer's speed in the geometric mean, {min(speeds):.2f} at worst"
        )
    for row in rows:
        if row.workload.name == "linear_gelu":
            print_epilogue_cost(row.workload, folders["ours"])
    return all(row.is_right for row in rows)
