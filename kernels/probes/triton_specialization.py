"""What Triton gains by compiling for its arguments' alignment, and what compiles and tuning cost.

Pages: skill-triton-specialization, skill-triton-masks, skill-triton-autotune.
"""

import statistics
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from common.probe import Launch, Probe, gbps, once_ms

DTYPE = torch.bfloat16
COUNT = 1 << 27
BLOCK = 1024
TUNED_COUNT = 1 << 20


def doubling(x: tl.tensor, y: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    """Each `triton.jit` of this starts with no kernel in memory."""
    at = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    tl.store(y + at, 2 * tl.load(x + at, at < count), at < count)


@triton.jit  # type: ignore[untyped-decorator]
def masked_at_the_end(x: tl.tensor, y: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    first = tl.program_id(0).to(tl.int64) * block
    at = first + tl.arange(0, block)
    if first + block <= count:
        tl.store(y + at, 2 * tl.load(x + at))
    else:
        tl.store(y + at, 2 * tl.load(x + at, at < count), at < count)


@triton.jit  # type: ignore[untyped-decorator]
def increment(x: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(x + at, tl.load(x + at, at < count) + 1, at < count)


def double(kernel: Any, x: torch.Tensor, y: torch.Tensor, block: int = BLOCK) -> Any:
    return kernel[(triton.cdiv(x.numel(), block),)](x, y, x.numel(), block)


def compiles(probe: Probe) -> None:
    x = torch.randn(4096, dtype=DTYPE, device="cuda")
    y = torch.empty_like(x)

    def first_call_ms(kernel: Any, block: int) -> float:
        y.fill_(torch.nan)
        ms = once_ms(partial(double, kernel, x, y, block))
        probe.expect(torch.equal(y, 2 * x), f"blocks of {block} double the array")
        return ms

    kernel, blocks = triton.jit(doubling), (128, 256, 512)
    label = "First launch in a process, with an empty cache"
    probe.report("first_ms", label, first_call_ms(kernel, BLOCK))
    again = statistics.median(first_call_ms(kernel, block) for block in blocks)
    probe.report("recompile_ms", "First launch with a new constexpr", again)
    loaded = statistics.median(first_call_ms(triton.jit(doubling), block) for block in blocks)
    probe.report("from_disk_ms", "First launch of a kernel that is in the disk cache", loaded)

    for key, label, own in (
        ("variants", "Kernels compiled for the counts 1 to 100", kernel),
        ("general", "The same with do_not_specialize", unspecialized()),
    ):
        made = {double(own, x[:count], y[:count]).hash for count in range(1, 101)}
        probe.report(f"{key}_count", label, len(made))


def unspecialized() -> Any:
    return triton.jit(doubling, do_not_specialize=["count"])


def alignment(probe: Probe) -> None:
    x = torch.randn(COUNT + 1, dtype=DTYPE, device="cuda")
    y, kernel = torch.empty_like(x), triton.jit(doubling)
    even, odd, shifted = slice(COUNT), slice(COUNT + 1), slice(1, COUNT + 1)
    cases = {
        "aligned": ("the count a multiple of 16", kernel, even),
        "odd": ("one element more", kernel, odd),
        "odd_tail": ("one element more, a mask on the last block only", masked_at_the_end, odd),
        "shifted": ("pointers that are one element off", kernel, shifted),
        "general": ("do_not_specialize on the count", unspecialized(), even),
    }
    launches: dict[str, Launch] = {}
    for key, (label, own, part) in cases.items():
        launches[key] = partial(double, own, x[part], y[part])
        y.fill_(torch.nan)
        launches[key]()
        probe.expect(torch.equal(y[part], 2 * x[part]), f"the array is doubled with {label}")
    for key, us in probe.cold_us(launches).items():
        probe.report(f"{key}_gbps", f"Doubling BF16, {cases[key][0]}", gbps(2 * x.nbytes, us))


def autotuning(probe: Probe) -> None:
    configs = [triton.Config({"block": block}) for block in (256, 512, 1024, 2048)]
    x = torch.zeros(TUNED_COUNT, device="cuda")

    def grid(arguments: dict[str, Any]) -> tuple[int]:
        return (-(-TUNED_COUNT // arguments["block"]),)

    # Compiled beforehand, so that the time below is that of the trials alone.
    for config in configs:
        increment[grid](x, TUNED_COUNT, **config.all_kwargs())
    plain = triton.autotune(configs, key=["count"])(increment)
    x.zero_()
    ms = once_ms(partial(plain[grid], x, TUNED_COUNT))
    probe.expect(bool((x == x[0]).all() and x[0] > 1), "the trials change every element alike")
    probe.report("tune_ms", "First call for a key, 4 configs that are already compiled", ms)
    probe.report("tune_runs_count", "What that call adds in place of 1", float(x[0]))

    restoring = triton.autotune(configs, key=["count"], restore_value=["x"])(increment)
    x.zero_()
    restoring[grid](x, TUNED_COUNT)
    probe.expect(bool((x == 1).all()), "restore_value undoes the trials")
    probe.report("tune_restored_count", "What it adds with restore_value", float(x[0]))

    times = probe.host_us(
        {
            "fixed": lambda: increment[grid](x, TUNED_COUNT, block=BLOCK),
            "tuned": lambda: plain[grid](x, TUNED_COUNT),
        }
    )
    probe.report("tune_fixed_us", "Host time for a launch with fixed sizes", times["fixed"])
    probe.report("tune_later_us", "Host time for a later launch through autotune", times["tuned"])


if __name__ == "__main__":
    Probe.run(compiles, alignment, autotuning)
