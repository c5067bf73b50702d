"""Counts the instructions of a code object's hot loop. These are counts, not timings."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

LLVM = Path(os.environ.get("LLVM_PREFIX", "/usr/lib/llvm-22")) / "bin"
FREE = ("v_mfma", "s_waitcnt", "s_nop", "s_setprio", "s_barrier")
LOADS = ("buffer_load", "global_load", "flat_load")


@dataclass(frozen=True)
class Counts:
    overhead: float  # instructions but for matrix work, waits and barriers, per MFLOP
    cover: float  # the least MFLOP between a global load and the wait for it
    spills: int


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def mflop(instruction: str) -> float:
    shape = re.match(r"v_mfma.*?(\d+)x(\d+)x(\d+)", instruction)
    return 2e-6 * int(shape[1]) * int(shape[2]) * int(shape[3]) if shape else 0


def find_hot_loop(listing: str) -> list[str]:
    """The loop with the most matrix work, of those that hold no other with any."""
    code: list[str] = []
    labels: dict[str, int] = {}
    loops: list[list[str]] = []
    last_end = 0
    for line in listing.splitlines():
        if line.endswith(">:"):
            labels[line[line.index("<") + 1 : -2]] = len(code)
        elif line.startswith("\t"):
            code.append(line.partition("//")[0].strip())
            start = labels.get(code[-1].split()[-1], -1) if "branch" in code[-1] else -1
            if start >= last_end and any(map(mflop, code[start:])):
                loops.append(code[start:])
                last_end = len(code)
    return max(loops, key=lambda loop: sum(map(mflop, loop)))


def find_least_cover(loop: list[str]) -> float:
    work = 0.0
    issued: list[float] = []
    covers: list[float] = []
    for instruction in 4 * loop:
        work += mflop(instruction)
        if instruction.startswith(LOADS):
            issued.append(work)
        elif wait := re.search(r"vmcnt\((\d+)\)", instruction):
            retired = max(len(issued) - int(wait[1]), 0)
            covers += [work - start for start in issued[:retired]]
            del issued[:retired]
    return min(covers, default=0)


def count(binary: Path) -> Counts:
    listing = output_of(LLVM / "llvm-objdump", "-d", "--symbolize-operands", binary)
    loop = find_hot_loop(listing)
    notes = output_of(LLVM / "llvm-readelf", "--notes", binary)
    return Counts(
        sum(not line.startswith(FREE) for line in loop) / sum(map(mflop, loop)),
        find_least_cover(loop),
        sum(map(int, re.findall(r"gpr_spill_count: +(\d+)", notes))),
    )
