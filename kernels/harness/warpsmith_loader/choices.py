"""The steps at which a reference chooses: it picks an index, or rounds to a code.

A rounding error that any kernel may make can change such a choice. So a kernel that differs there
is given a second look, by running the reference again with those steps watched and changed.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_PICKS = ("topk", "sort", "argmax", "argmin", "max", "min")
_ROUNDINGS = ("round", "floor", "ceil", "trunc")
# A kernel's values may err this many times as far as the reference's, as in the judge's tolerance.
_REFERENCE_ERRORS = 4
# FP32's share of a value, for a few operations in another order.
_ARITHMETIC = 2.0**-18

# Runs the reference, in FP64 if told so, and returns what it writes.
Run = Callable[[bool], list[torch.Tensor]]


@dataclass
class _Pick:
    """One form for every operator: `indices` point into `scores` along `dim`, and keep it."""

    scores: torch.Tensor
    dim: int
    indices: torch.Tensor
    largest: bool
    is_sorted: bool
    # Of equal scores, the operator promises the first.
    keeps_order: bool


def is_pick(func: Any) -> bool:
    name = func._overloadpacket.__name__
    return name in _PICKS and (name.startswith("arg") or len(func._schema.returns) == 2)


def rounds_to(func: Any, args: Any, kwargs: Any) -> torch.dtype | None:
    """The type of the codes, if this step rounds to some. Whole numbers count as int64."""
    name, value = func._overloadpacket.__name__.removesuffix("_"), args[0] if args else None
    if not isinstance(value, torch.Tensor) or not _is_wide(value.dtype):
        return None
    if name in _ROUNDINGS and not kwargs:
        return torch.int64
    target: torch.dtype | None = kwargs.get("dtype") if name == "_to_copy" else None
    return None if target in (None, torch.bool) or (target and _is_wide(target)) else target


def reconsider(run: Run, actual: list[torch.Tensor]) -> tuple[list[torch.Tensor], bool]:
    """What to expect of a kernel that wrote `actual`, and whether the draw is ambiguous."""
    with _Steps() as native:
        expected = run(False)
    with contextlib.suppress(Exception), _Steps() as exact:
        run(True)

    picks = dict(enumerate(native.picks))
    steered: dict[int, torch.Tensor] = {}
    for wanted, got in zip(expected, actual, strict=True):
        for at, pick in reversed(picks.items()):
            if at not in steered and (theirs := _as_indices(pick, wanted, got)) is not None:
                true = exact.picks[at].scores if len(exact.picks) == len(picks) else None
                steered[at] = _accepted(pick, theirs, true)
                break

    def again(others: dict[int, Any] | None = None, nudges: list[Any] | None = None) -> list[Any]:
        with _Steps(steered | (others or {}), nudges):
            return run(False)

    expected = again() if steered else expected
    hidden = {at: pick for at, pick in picks.items() if at not in steered and not pick.keeps_order}
    is_ambiguous = bool(hidden) and any(
        not all(map(_is_same, expected, again(others)))
        for others in ({at: _tied(pick, last) for at, pick in hidden.items()} for last in (0, 1))
    )
    # Scores that have overflowed have no order to hold a kernel to.
    is_ambiguous |= any(not (pick.scores < torch.inf).all() for pick in native.picks)
    if native.unrounded:
        is_ambiguous |= any(value.isnan().any() for value, _ in native.unrounded)
        truths: list[Any] = [true for true, _ in exact.unrounded]
        if len(truths) != len(native.unrounded):
            truths = [None] * len(native.unrounded)
        rooms = [
            _room(value, codes, true)
            for (value, codes), true in zip(native.unrounded, truths, strict=True)
        ]
        low, high = (again(nudges=[sign * room for room in rooms]) for sign in (-1, 1))
        runs = zip(expected, low, high, strict=True)
        expected = [_nearest_allowed(*own, native.packs) for own in zip(runs, actual, strict=True)]
    return expected, is_ambiguous


class Watcher(TorchDispatchMode):
    """Sees each of PyTorch's operators as it runs."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Or the first operator would import the compiler, which takes seconds.
        return False


class _Steps(Watcher):
    """Records each choice. It gives a pick the indices in `steered`, and moves a value by its nudge
    before it is rounded."""

    def __init__(
        self, steered: dict[int, torch.Tensor] | None = None, nudges: list[Any] | None = None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.picks: list[_Pick] = []
        self.unrounded: list[tuple[torch.Tensor, torch.dtype]] = []
        self.packs = False
        self._steered, self._nudges = steered or {}, nudges or []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func._overloadpacket.__name__
        is_times_16 = name == "mul" and type(args[1]) is int and args[1] == 16
        self.packs |= bool(self.unrounded) and ("shift" in name or is_times_16)
        if is_pick(func) and args[0].dim() > 0:
            return self._pick(func, args, kwargs)
        if (codes := rounds_to(func, args, kwargs)) is None:
            return func(*args, **kwargs)
        value, at = args[0], len(self.unrounded)
        # A cast of what has been rounded already chooses nothing.
        is_cast = name == "_to_copy"
        is_settled = is_cast and not codes.is_floating_point and not value.frac().any()
        self.unrounded.append((value.clone(), torch.bool if is_settled else codes))
        if at >= len(self._nudges) or is_settled:
            return func(*args, **kwargs)
        wide = torch.promote_types(value.dtype, torch.float32)
        moved = func((value.to(wide) + self._nudges[at]).to(wide), *args[1:], **kwargs)
        if is_cast:
            return moved
        return value.copy_(moved) if func._schema.is_mutable else moved.to(value.dtype)

    def _pick(self, func: Any, args: Any, kwargs: Any) -> Any:
        result, name = func(*args, **kwargs), func._overloadpacket.__name__
        given = {own.name: own.default_value for own in func._schema.arguments}
        given |= dict(zip(given, args, strict=False)) | kwargs
        scores = args[0].flatten() if given["dim"] is None else args[0]
        dim, indices = (given["dim"] or 0) % scores.dim(), result if "arg" in name else result[1]
        dims = [-1 if axis == dim else size for axis, size in enumerate(scores.shape)]
        largest = given.get("largest", given.get("descending", "max" in name))
        keeps_order = bool(given.get("stable")) or name not in ("topk", "sort")
        pick = _Pick(
            scores.clone(),
            dim,
            indices.reshape(dims).clone(),
            largest,
            given.get("sorted", True),
            keeps_order,
        )
        self.picks.append(pick)
        if (chosen := self._steered.get(len(self.picks) - 1)) is not None:
            indices.copy_(chosen.reshape(indices.shape))
            if "arg" not in name:
                result[0].copy_(scores.gather(dim, chosen).reshape(indices.shape))
        return result


def _as_indices(pick: _Pick, wanted: torch.Tensor, got: torch.Tensor) -> torch.Tensor | None:
    """The kernel's indices, if this output is the pick's, or the first few of each of its rows."""
    rows = pick.indices.numel() // pick.indices.size(pick.dim)
    count, rest = divmod(wanted.numel(), rows)
    if wanted.is_floating_point() or rest or not 0 < count <= pick.indices.size(pick.dim):
        return None
    first = pick.indices.narrow(pick.dim, 0, count)
    is_it = first.flatten().equal(wanted.flatten().long())
    return got.long().reshape(first.shape) if is_it else None


def _accepted(pick: _Pick, theirs: torch.Tensor, true: torch.Tensor | None) -> torch.Tensor:
    """The pick's indices, with the kernel's in each row where they are as right."""
    scores, dim, count = pick.scores.double(), pick.dim, theirs.size(pick.dim)
    ours, length = pick.indices.narrow(dim, 0, count), scores.size(dim)
    within = theirs.clamp(0, length - 1)
    is_valid = (within == theirs).all(dim, True) & (within.sort(dim).values.diff(dim=dim) > 0).all(
        dim, True
    )

    rms = finite(scores).square().mean().sqrt()
    if true is None or true.shape != scores.shape:
        true, error = (
            scores,
            torch.finfo(pick.scores.dtype).eps if pick.scores.is_floating_point() else 0.0,
        )
    else:
        error = finite((scores - true).abs() / (true.abs() + rms)).max().item()
    # Scores that the reference has not rounded, such as an input's own values, tie only exactly.
    share = error and _REFERENCE_ERRORS * min(error, 1 / 16) + _ARITHMETIC
    mine, other = scores.gather(dim, ours), scores.gather(dim, within)
    if not pick.is_sorted:
        mine, other = mine.sort(dim).values, other.sort(dim).values
    is_near = (mine == other) | ((mine - other).abs() <= share * finite(mine.abs() + rms))
    if pick.keeps_order:
        is_near &= (within <= ours) | (true.gather(dim, ours) != true.gather(dim, within))
    chosen = torch.where(is_valid & is_near.all(dim, True), within, ours)
    if count == pick.indices.size(dim):
        return chosen
    # The kernel's come first, and the others follow in the reference's order.
    places = _along(pick.indices, dim)
    ranks = torch.full_like(scores, length, dtype=torch.long).scatter(dim, pick.indices, places)
    ranks.scatter_(dim, chosen, _along(chosen, dim) - count)
    return ranks.argsort(dim).narrow(dim, 0, pick.indices.size(dim))


def _tied(pick: _Pick, prefers_last: int) -> torch.Tensor:
    """The pick's indices, had it taken the first or the last of equal scores."""
    scores = pick.scores.flip(pick.dim) if prefers_last else pick.scores
    order = scores.sort(dim=pick.dim, descending=pick.largest, stable=True).indices
    order = order.narrow(pick.dim, 0, pick.indices.size(pick.dim))
    return scores.size(pick.dim) - 1 - order if prefers_last else order


def _room(value: torch.Tensor, codes: torch.dtype, true: torch.Tensor | None) -> Any:
    """How far from `value` a right kernel's own unrounded value may lie."""
    error: Any = 0.0
    share, value = torch.finfo(value.dtype).eps, finite(value.double())
    size = value.abs()
    if true is not None and true.shape == value.shape:
        error = finite(value - true).abs()
        share = _REFERENCE_ERRORS * finite(error.norm() / size.norm()).item()
    room = error + share * size + _ARITHMETIC * (size + size.square().mean().sqrt())
    return room if codes.is_floating_point else room.clamp(max=1)


def _nearest_allowed(
    results: Sequence[torch.Tensor], actual: torch.Tensor, packs: bool
) -> torch.Tensor:
    """The kernel's own value, wherever it lies among `results`. The first is the reference's."""
    runs = torch.stack([own.double().reshape(actual.shape) for own in results])
    nearest = actual.double().clamp(runs.amin(0), runs.amax(0))
    if not actual.is_floating_point():
        is_allowed = nearest == actual
        if packs:
            # Codes of four bits share a byte, and each of them may go either way.
            differences, bits = runs.long() ^ actual.long(), 8 * actual.dtype.itemsize
            nibbles = [(differences >> at & 15 == 0).any(0) for at in range(0, bits, 4)]
            is_allowed = torch.stack(nibbles).all(0)
        return torch.where(is_allowed, actual, results[0].reshape(actual.shape).to(actual.dtype))
    return torch.where(nearest.isfinite(), nearest, runs[0])


def _along(like: torch.Tensor, dim: int) -> torch.Tensor:
    """Each element's place along `dim`."""
    return torch.ones_like(like).cumsum(dim) - 1


def _is_same(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.double().nan_to_num().equal(other.double().nan_to_num())


def _is_wide(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize > 1


def finite(values: torch.Tensor) -> torch.Tensor:
    return values.nan_to_num(0.0, 0.0, 0.0)
