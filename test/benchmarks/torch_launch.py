"""Launches compiled programs on PyTorch's tensors, through the C API, and times calls."""

import ctypes
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import torch  # type: ignore[import-not-found]

Call = Callable[[], object]


class Argument(ctypes.Structure):
    _fields_ = (
        ("rank", ctypes.c_size_t),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("index", ctypes.c_int64),
    )


class Program:
    """A binary, for arguments with the shapes of `arguments`."""

    def __init__(
        self, library: Path, binary: Path, arguments: Sequence[torch.Tensor]
    ) -> None:
        self.api = ctypes.CDLL(str(library.resolve()))
        code, manifest = binary.read_bytes(), Path(f"{binary}.json").read_bytes()
        program, self.call = ctypes.c_void_p(), ctypes.c_void_p()
        size, into = ctypes.c_size_t, ctypes.byref
        self.invoke(
            "LoadProgram",
            *(code, size(len(code)), manifest, size(len(manifest)), into(program)),
        )
        shapes = [
            Argument(tensor.dim(), (ctypes.c_int64 * tensor.dim())(*tensor.shape))
            for tensor in arguments
        ]
        table = (Argument * len(shapes))(*shapes)
        self.invoke(
            "BindCall", program, None, table, size(len(shapes)), into(self.call)
        )
        self.api.pcfGetWorkspaceBytes.restype = size
        self.workspace = torch.empty(
            self.api.pcfGetWorkspaceBytes(self.call), dtype=torch.uint8, device="cuda"
        )

    def invoke(self, name: str, *arguments: object) -> None:
        function = getattr(self.api, f"pcf{name}")
        function.restype = ctypes.c_char_p
        if message := function(*arguments):
            raise RuntimeError(message.decode())

    def get_output_shape(self, output: int) -> list[int]:
        rank = ctypes.c_size_t()
        self.api.pcfGetOutputSizes.restype = ctypes.POINTER(ctypes.c_int64)
        sizes = self.api.pcfGetOutputSizes(
            self.call, ctypes.c_size_t(output), ctypes.byref(rank)
        )
        return list(sizes[: rank.value])

    def __call__(self, *values: torch.Tensor) -> None:
        """Takes the arguments, and then the outputs."""
        self.invoke(
            "LaunchCall",
            self.call,
            (ctypes.c_void_p * len(values))(*(value.data_ptr() for value in values)),
            ctypes.c_size_t(len(values)),
            ctypes.c_void_p(self.workspace.data_ptr()),
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        )


def time_in_turns(
    contenders: dict[str, list[Call]], replays: int = 15
) -> dict[str, float]:
    """The median seconds of one call, from replays of a graph of each contender's calls.

    The contenders take turns, so that all of them meet the same clocks.
    """
    graphs = {}
    for name, calls in contenders.items():
        calls[0]()
        graphs[name] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[name]):
            for call in calls:
                call()
    times: dict[str, list[float]] = {name: [] for name in graphs}
    for _ in range(replays):
        for name, graph in graphs.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            # The first replay keeps the GPU busy while the host submits the second.
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end) / 1e3 / len(contenders[name]))
    return {name: statistics.median(seconds) for name, seconds in times.items()}
