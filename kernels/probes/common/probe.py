"""What every Python probe shares: timers, and the lines that it prints.

The lines are those of kernels/harness/probe.cuh. A figure is `# key: what it is` and `key=value`,
and the last line is `correct=true` only if every `expect` held.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NoReturn

import torch
import triton

Launch = Callable[[], object]

SAMPLES = 11
# Several times the largest L2. It is read and not written, which would leave dirty lines behind.
FLUSH_BYTES = 256 << 20
# About a millisecond, in which the host enqueues what is to be timed.
HOLD_CYCLES = 2_000_000


class Probe:
    def __init__(self) -> None:
        self.sms: int = torch.cuda.get_device_properties(0).multi_processor_count
        self._flushed = torch.zeros(FLUSH_BYTES // 4, device="cuda")
        self._correct = True

    def cold_us(self, launches: dict[str, Launch]) -> dict[str, float]:
        """The device's time for each launch, from a cold L2."""

        def sample(launch: Launch) -> float:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            self._flushed.sum()
            torch.cuda._sleep(HOLD_CYCLES)
            start.record()
            launch()
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) * 1e3

        return _medians(launches, sample)

    def host_us(self, launches: dict[str, Launch], calls: int = 100) -> dict[str, float]:
        """The host's time to enqueue each launch. `calls` of them must fit the driver's queue."""

        def sample(launch: Launch) -> float:
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                launch()
            return (time.perf_counter() - start) / calls * 1e6

        return _medians(launches, sample)

    def wall_us(self, launches: dict[str, Launch]) -> dict[str, float]:
        """The time from each launch on an idle card to the end of its work."""
        return _medians(launches, lambda launch: once_ms(launch) * 1e3)

    def report(self, key: str, label: str, value: float) -> None:
        print(f"# {key}: {label}\n{key}={value:.5g}")

    def expect(self, holds: bool, claim: str) -> None:
        if not holds:
            print(f"it is not so that {claim}", file=sys.stderr)
        self._correct = self._correct and holds

    def expect_close(
        self, name: str, got: torch.Tensor, wanted: torch.Tensor, bound: float
    ) -> None:
        """No row of a matrix may be off by more than `bound` of its norm. NaN fails."""
        off = (got.to(wanted.dtype) - wanted).norm(dim=-1) / wanted.norm(dim=-1)
        worst = float(off.max())
        self.expect(worst <= bound, f"{name} is within {bound}: a row is off by {worst:.3g}")

    @classmethod
    def run(cls, *parts: Callable[["Probe"], None]) -> NoReturn:
        """Runs the parts with empty caches, since some of them count or time compiles."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
            os.environ["TRITON_CACHE_DIR"] = f"{caches}/triton"
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{caches}/inductor"
            torch.manual_seed(0)
            probe = cls()
            for part in parts:
                part(probe)
            torch.cuda.synchronize()
        print(f"toolkit=PyTorch {torch.__version__}, Triton {triton.__version__}")
        print(f"correct={str(probe._correct).lower()}")
        sys.exit(0 if probe._correct else 1)


def once_ms(launch: Launch) -> float:
    """For what happens only once, such as a compile."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    launch()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def gbps(count_bytes: float, us: float) -> float:
    return count_bytes / us / 1e3


def tflops(flops: float, us: float) -> float:
    return flops / us / 1e6


def _medians(launches: dict[str, Launch], sample: Callable[[Launch], float]) -> dict[str, float]:
    """The launches take turns, so that drift favours none. The first round is dropped."""
    rounds = [{key: sample(own) for key, own in launches.items()} for _ in range(SAMPLES + 1)]
    return {key: statistics.median(times[key] for times in rounds[1:]) for key in launches}
