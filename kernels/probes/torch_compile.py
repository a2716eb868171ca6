"""What torch.compile makes of a residual add and an RMSNorm, whole and with something in its way.

Page: skill-torch-compile.
"""

from collections.abc import Callable
from functools import partial

import torch
from common.probe import Launch, Probe, once_ms
from torch._inductor import metrics

DTYPE = torch.bfloat16
ROWS = 16384
WIDTH = 4096
EPSILON = 1e-6
# Eager PyTorch rounds to BF16 three times, each of which moves a row by about 0.002 of its norm.
BOUND = 0.02

Layer = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


@torch.library.custom_op("probe::add", mutates_args=())
def opaque_add(x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    return x + residual


@opaque_add.register_fake
def _(x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)


def normalized(wide: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + EPSILON)
    return (wide * scale).to(weight.dtype) * weight


def whole(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return normalized((x + residual).float(), weight)


def broken(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = (x + residual).float()
    torch._dynamo.graph_break()
    return normalized(wide, weight)


def with_operator(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return normalized(opaque_add(x, residual).float(), weight)


def with_library(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x + residual, [WIDTH], weight, EPSILON)


def fusion(probe: Probe) -> None:
    x, residual = (torch.randn(ROWS, WIDTH, dtype=DTYPE, device="cuda") for _ in range(2))
    weight = torch.randn(WIDTH, dtype=DTYPE, device="cuda")
    wanted = whole(x.float(), residual.float(), weight.float())
    layers: dict[str, tuple[str, Layer]] = {
        "eager": ("Eager, written out", whole),
        "library": ("Eager, with F.rms_norm", with_library),
        "compiled": ("Compiled", torch.compile(whole, fullgraph=True)),
        "broken": ("Compiled, with a graph break after the add", torch.compile(broken)),
        "opaque": ("Compiled, the add in a custom operator", torch.compile(with_operator)),
    }
    launches: dict[str, Launch] = {}
    for key, (label, layer) in layers.items():
        launches[key] = partial(layer, x, residual, weight)
        before = metrics.generated_kernel_count
        ms = once_ms(launches[key])
        if generated := metrics.generated_kernel_count - before:
            probe.report(f"{key}_kernels_count", f"{label}: kernels generated", generated)
            probe.report(f"{key}_first_ms", f"{label}: first call", ms)
        is_eager = key in ("eager", "library")
        probe.expect((generated == 0) == is_eager, f"kernels are generated as due for: {label}")
        probe.expect_close(label, layer(x, residual, weight), wanted, BOUND)

    times = probe.cold_us({**launches, "floor": partial(torch.add, x, residual)})
    floor = times.pop("floor")
    for key, us in times.items():
        probe.report(f"{key}_device_us", layers[key][0], us)
    probe.report("floor_device_us", "The add alone, which moves as many bytes as the layer", floor)
    for key, us in probe.host_us(launches, 20).items():
        probe.report(f"{key}_host_us", f"{layers[key][0]}: host time for a call", us)


if __name__ == "__main__":
    Probe.run(fusion)
