"""The calls that a kernel was judged on, and those that lie between them.

A size that never changed is fixed. Sizes that changed in step must stay in step, and sizes that
were all multiples of some number must be so too. No call may be larger than a judged one in any
size, since a kernel that holds a row in one block is right only up to some length.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx.experimental import symbolic_shapes

from . import device
from .layouts import Layout

Json = dict[str, Any]
# A size: this factor, times these variables.
_Size = tuple[int, tuple[int, ...]]
# As against the fake tensors and the symbols of a trace.
_REAL = (torch.Tensor, torch.nn.Parameter, bool, int, float)
MOST_REMEMBERED = 4096
# An old PyTorch cannot tell a number from a symbol in a trace.
_is_static = getattr(symbolic_shapes, "has_static_value", lambda _: False)
# By a string, since a trace may turn a number into a symbol.
_DOMAINS: dict[str, "Domain"] = {}


class Family:
    """Workloads that differ only in their sizes."""

    def __init__(self, workloads: list[Json]) -> None:
        """Raises `LookupError` if an output's size does not follow from the inputs'."""
        # Each variable's value in each workload.
        self._variables: list[tuple[int, ...]] = []
        self._inputs = [self._variable(column) for column in _columns(workloads, _given_sizes)]
        self._outputs = [
            [self._derived(column) for column in _columns(workloads, _dims_of_output(at))]
            for at in range(len(workloads[0]["outputs"]))
        ]
        self._axes = [self._derived(own) for own in _columns(workloads, lambda w: w["axes"])]
        self._least = [min(values) for values in self._variables]
        self._judged = [[own[at] for own in self._variables] for at in range(len(workloads))]

        # An axis of one element says nothing of the layout.
        model = max(workloads, key=lambda own: [size > 1 for size in _given_sizes(own)].count(True))
        self.layouts = [_layout(own) for own in model["inputs"]]
        self.output_layouts = [_layout(own) for own in model["outputs"]]
        self._forms = [_form(own) for own in model["inputs"]]
        for workload in workloads:
            operands = (*workload["inputs"], *workload["outputs"])
            for own, layout in zip(operands, self.layouts + self.output_layouts, strict=True):
                if "dims" in own and not layout.describes(own["dims"], own["strides"]):
                    raise LookupError

    def solve(self, inputs: Sequence[Any]) -> list[Any] | None:
        """The variables' values in a call, if its sizes and scalars lie within the family."""
        sizes: list[Any] = []
        for at, (kind, expected) in enumerate(self._forms):
            value = inputs[at]
            if kind == "rank" and value.dim() == expected:
                sizes += value.shape
            elif kind == "size":
                sizes.append(value)
            elif kind == "rank" or value != expected:
                return None
        values: list[Any] = [None] * len(self._variables)
        for at, (factor, variables) in enumerate(self._inputs):
            if variables and values[variables[0]] is None:
                values[variables[0]] = sizes[at] // factor
            if sizes[at] != _evaluate((factor, variables), values):
                return None
        if not _is_within(self._least, values):
            return None
        for judged in self._judged:
            if _is_within(values, judged):
                return values
        return None

    def output_dims(self, values: list[Any]) -> list[list[Any]]:
        return [[_evaluate(size, values) for size in dims] for dims in self._outputs]

    def axes(self, values: list[int]) -> list[int]:
        return [_evaluate(size, values) for size in self._axes]

    def _variable(self, column: tuple[int, ...]) -> _Size:
        factor, steps = _factored(column)
        if max(steps) > 1 and steps not in self._variables:
            self._variables.append(steps)
        return factor, (self._variables.index(steps),) if max(steps) > 1 else ()

    def _derived(self, column: tuple[int, ...]) -> _Size:
        count = len(self._variables)
        pairs = [(one, other) for one in range(count) for other in range(one, count)]
        for variables in [(), *((one,) for one in range(count)), *pairs]:
            steps = [
                math.prod(self._variables[v][at] for v in variables) for at in range(len(column))
            ]
            factor = column[0] // steps[0]
            if tuple(factor * step for step in steps) == column:
                return factor, variables
        raise LookupError


class Domain:
    def __init__(self, manifest: Json) -> None:
        self._arch: str = manifest["arch"]
        self._inputs = [
            (own["name"], None if own["is_scalar"] else getattr(torch, own["dtype"]))
            for own in manifest["inputs"]
        ]
        self._takes_gradient = [own["takes_gradient"] for own in manifest["inputs"]]
        self._shapes = "; ".join(own["shape"] for own in manifest["workloads"])
        alike: dict[str, list[Json]] = {}
        for workload in manifest["workloads"]:
            pairs = zip(manifest["inputs"], workload["inputs"], strict=True)
            key = [own["dims"] if known["is_state"] else _form(own) for known, own in pairs]
            key += [len(own["dims"]) for own in workload["outputs"]]
            alike.setdefault(repr(key), []).append(workload)
        self._families = [own for workloads in alike.values() for own in _families(workloads)]
        # What `find` has answered, by the signature of a call.
        self._found: dict[Any, tuple[Family, list[Any]] | None] = {}
        self._key = str(len(_DOMAINS))
        _DOMAINS[self._key] = self

    def find(self, inputs: Sequence[Any], as_laid_out: bool) -> tuple[Family, list[Any]] | None:
        """Unless `as_laid_out`, a layout will do that a copy can turn into a judged one."""
        if torch.compiler.is_compiling() or (own := signature(inputs)) is None:
            return self._search(inputs, as_laid_out)
        if (key := (as_laid_out, own)) in self._found:
            return self._found[key]
        found = self._search(inputs, as_laid_out)
        if len(self._found) < MOST_REMEMBERED:
            self._found[key] = found
        return found

    def _covers(self, inputs: Sequence[Any], as_laid_out: bool) -> bool:
        """A trace of `find` gets a guard for each number that it reads, to check at every step."""
        if torch.compiler.is_dynamo_compiling():
            numbers = [(*v.shape, *v.stride()) if torch.is_tensor(v) else (v,) for v in inputs]
            if all(_is_static(number) for own in numbers for number in own):
                fixed = [[symbolic_shapes.guard_scalar(n) for n in own] for own in numbers]
                return _covers_untraced(self._key, fixed, as_laid_out)  # type: ignore[no-any-return]
        return self.find(inputs, as_laid_out) is not None

    def _search(self, inputs: Sequence[Any], as_laid_out: bool) -> tuple[Family, list[Any]] | None:
        for family in self._families:
            values = family.solve(inputs)
            if values is not None and all(
                self._inputs[at][1] is None
                or not (as_laid_out or layout.is_broadcast(inputs[at].dim()))
                or layout.describes(inputs[at].shape, inputs[at].stride())
                for at, layout in enumerate(family.layouts)
            ):
                return family, values
        return None

    def objection(self, inputs: Sequence[Any], as_laid_out: bool) -> str | None:
        """How a call lies outside what was judged, if it does."""
        if len(inputs) != len(self._inputs):
            return f"it takes {len(self._inputs)} arguments"
        if not torch.compiler.is_compiling() and is_transformed():
            return "it was not judged under torch.func, or for forward-mode derivatives"
        place = None
        for at, (name, dtype) in enumerate(self._inputs):
            value = inputs[at]
            if isinstance(value, torch.Tensor) == (dtype is None):
                return f"{name} must be a {'number' if dtype is None else 'tensor'}"
            if dtype is None:
                continue
            place = value.device if place is None else place
            if value.device != place or not device.is_like(place, self._arch):
                return f"{name} is not on one GPU of {self._arch} with the other tensors"
            if value.dtype != dtype:
                return f"{name} was judged as {dtype}"
            if value.requires_grad and torch.is_grad_enabled() and not self._takes_gradient[at]:
                return f"the gradient of {name} was not checked"
        if self._covers(inputs, as_laid_out):
            return None
        if self._covers(inputs, as_laid_out=False):
            return "its sizes were judged, but not with these strides"
        return f"its sizes, broadcasts or scalars are outside those judged ({self._shapes})"


def signature(inputs: Sequence[Any]) -> tuple[Any, ...] | None:
    """What sets a call apart from others, its data aside. Fake tensors and symbols have none."""
    found = []
    for own in inputs:
        if type(own) not in _REAL:
            return None
        is_tensor = isinstance(own, torch.Tensor)
        found.append((own.shape, own.stride(), own.dtype, own.device) if is_tensor else own)
    return tuple(found)


def is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _covers_untraced(key: str, numbers: list[list[Any]], as_laid_out: bool) -> bool:
    """Such a function takes only constants: for each input a scalar, or sizes and then strides."""
    inputs: list[Any] = []
    for own in numbers:
        rank, is_scalar = divmod(len(own), 2)
        inputs += own if is_scalar else [torch.empty_strided(own[:rank], own[rank:], device="meta")]
    return _DOMAINS[key].find(inputs, as_laid_out) is not None


def _families(workloads: list[Json]) -> list[Family]:
    """One for all if they allow it, else one for each layout, else one for each workload."""
    with contextlib.suppress(LookupError):
        return [Family(workloads)]
    alike: dict[str, list[Json]] = {}
    for own in workloads:
        key = [_layout(given).strides([7] * len(given.get("dims", []))) for given in own["inputs"]]
        alike.setdefault(repr(key), []).append(own)
    if len(alike) == 1:
        return [Family([own]) for own in workloads]
    return [family for own in alike.values() for family in _families(own)]


def _form(operand: Json) -> tuple[str, Any]:
    if "dims" in operand:
        return "rank", len(operand["dims"])
    if type(value := operand["value"]) is int and value > 0:
        return "size", None
    return "value", float(value) if isinstance(value, str) else value


def _given_sizes(workload: Json) -> list[int]:
    sized = (own for own in workload["inputs"] if _form(own)[0] != "value")
    return [size for own in sized for size in own.get("dims", [own.get("value")])]


def _dims_of_output(at: int) -> Any:
    return lambda workload: workload["outputs"][at]["dims"]


def _columns(workloads: list[Json], sizes_of: Any) -> list[tuple[int, ...]]:
    return list(zip(*map(sizes_of, workloads), strict=True))


def _factored(column: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    factor = math.gcd(*column)
    return factor, tuple(size // factor for size in column)


def _evaluate(size: _Size, values: list[Any]) -> Any:
    product = size[0]
    for variable in size[1]:
        product = product * values[variable]
    return product


def _is_within(values: list[Any], bounds: list[Any]) -> bool:
    return all(values[at] <= bounds[at] for at in range(len(values)))


def _layout(operand: Json) -> Layout:
    return Layout(operand.get("dims", []), operand.get("strides", []), operand.get("offset", 0))
