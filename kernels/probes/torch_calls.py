"""What a call costs in PyTorch: each way to wrap a kernel, a graph's replay, and strided inputs.

Pages: skill-torch-custom-operators, skill-torch-streams-graphs, skill-torch-strides.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from common.probe import Probe, gbps

DTYPE = torch.bfloat16
BLOCK = 1024
CHAIN = 64
SIDE = 8192

Step = Callable[[torch.Tensor], torch.Tensor]


@triton.jit  # type: ignore[untyped-decorator]
def increment(x: tl.tensor, y: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + at, tl.load(x + at, at < count) + 1, at < count)


@triton.jit  # type: ignore[untyped-decorator]
def increment_rows(
    x: tl.tensor,
    y: tl.tensor,
    row_stride: tl.tensor,
    col_stride: tl.tensor,
    width: tl.tensor,
    block: tl.constexpr,
) -> None:
    """A program takes part of a row. y is dense, and `width` is a multiple of `block`."""
    row, col = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + row * width + col, tl.load(x + row * row_stride + col * col_stride) + 1)


def plain(x: torch.Tensor) -> torch.Tensor:
    y, count = torch.empty_like(x), x.numel()
    increment[((count + BLOCK - 1) // BLOCK,)](x, y, count, BLOCK)
    return y


def traceable(x: torch.Tensor) -> torch.Tensor:
    y, count = torch.empty_like(x), x.numel()
    torch.library.wrap_triton(increment)[((count + BLOCK - 1) // BLOCK,)](x, y, count, BLOCK)
    return y


def by_strides(x: torch.Tensor) -> torch.Tensor:
    y = x.new_empty(x.shape)
    rows, width = x.shape
    increment_rows[(width // BLOCK, rows)](x, y, *x.stride(), width, BLOCK)
    return y


def captured(step: Step, example: torch.Tensor) -> Step:
    fixed = example.clone()
    # Compiles, autotuning and the libraries' set-up must be over before the capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(fixed)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step(fixed)

    def replay(x: torch.Tensor) -> torch.Tensor:
        fixed.copy_(x)
        graph.replay()
        return result  # The next replay overwrites it.

    return replay


def wrappers(probe: Probe) -> None:
    library = torch.library.Library("probe", "FRAGMENT")
    library.define("defined(Tensor x) -> Tensor")
    library.impl("defined", plain, "CompositeExplicitAutograd")
    custom = torch.library.custom_op("probe::custom", plain, mutates_args=())
    custom.register_autograd(lambda _, gradient: gradient)
    traced = torch.library.triton_op("probe::traced", traceable, mutates_args=())

    x = torch.randn(BLOCK, device="cuda")
    cases: dict[str, tuple[str, Any, torch.Tensor]] = {
        "builtin": ("A built-in operator, x + 1", lambda x: x + 1, x),
        "plain": ("A function that allocates and launches a Triton kernel", plain, x),
        "defined": ("That function through Library.define", torch.ops.probe.defined.default, x),
        "custom": ("Through custom_op", custom, x),
        "recorded": ("Through custom_op, recording a gradient", custom, x.clone().requires_grad_()),
        "traced": ("Through triton_op", traced, x),
    }
    for label, call, own in cases.values():
        # Other values each time, since a new output may be the memory of the last.
        own.detach().normal_()
        probe.expect(torch.equal(call(own), own + 1), f"one is added by: {label}")
    times = probe.host_us({key: partial(call, own) for key, (_, call, own) in cases.items()})
    for key, us in times.items():
        probe.report(f"host_{key}_us", cases[key][0], us)


def graphs(probe: Probe) -> None:
    def chain(step: Step, x: torch.Tensor) -> torch.Tensor:
        for _ in range(CHAIN):
            x = step(x)
        return x

    x = torch.arange(BLOCK, dtype=torch.float32, device="cuda")
    builtin, own = partial(chain, lambda x: x + 1), partial(chain, plain)
    cases: dict[str, tuple[str, Step]] = {
        "builtin": ("built-in operators", builtin),
        "triton": ("Triton launches", own),
        # Captured on other values than they are then given.
        "replayed": ("Triton launches, replayed from a graph", captured(own, torch.zeros_like(x))),
    }
    for label, step in cases.values():
        probe.expect(torch.equal(step(x), x + CHAIN), f"{CHAIN} is added by {label}")
    for key, us in probe.wall_us({key: partial(own[1], x) for key, own in cases.items()}).items():
        label = f"Wall time for each of {CHAIN} tiny {cases[key][0]}"
        probe.report(f"chain_{key}_us", label, us / CHAIN)


def strides(probe: Probe) -> None:
    dense = torch.randn(SIDE, SIDE, dtype=DTYPE, device="cuda")
    half = torch.randn(SIDE, 2 * SIDE, dtype=DTYPE, device="cuda")[:, SIDE:]

    def copied(x: torch.Tensor) -> torch.Tensor:
        return by_strides(x.contiguous())

    cases: dict[str, tuple[str, Step, torch.Tensor]] = {
        "dense": ("A dense matrix", by_strides, dense),
        "half": ("Half of each row of a wider one, by its strides", by_strides, half),
        "half_copied": ("The same, after contiguous()", copied, half),
        "turned": ("A transposed matrix, by its strides", by_strides, dense.T),
        "turned_copied": ("The same, after contiguous()", copied, dense.T),
        "turned_flat": ("The same in memory order, into empty_like", plain, dense.T),
    }
    for key, (_, step, x) in cases.items():
        x.normal_()
        probe.expect(torch.equal(step(x), x + 1), f"one is added to the matrix of {key}")
    times = probe.cold_us({key: partial(step, x) for key, (_, step, x) in cases.items()})
    for key, us in times.items():
        probe.report(f"strides_{key}_gbps", cases[key][0], gbps(2 * dense.nbytes, us))


if __name__ == "__main__":
    Probe.run(wrappers, graphs, strides)
