"""A judged kernel as a `torch.library` operator, which torch.compile and CUDA graphs can hold."""

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from . import calls, device, layouts
from .cuda_kernel import CudaKernel
from .domain import MOST_REMEMBERED, Domain, Family, is_transformed, signature
from .layouts import Layout
from .python_kernel import PythonKernel

_KERNELS = {"cuda": CudaKernel, "python": PythonKernel}
# The judge's tensors start at a multiple of this, as fresh ones from PyTorch do.
_ALIGNMENT = 128
_AUTOGRAD = ("AutogradFunctionality", "AutogradOther", "ADInplaceOrView")


class _Plan:
    """What follows from a call's signature. While the host works it out, the GPU may be idle."""

    def __init__(
        self, family: Family, values: list[int], inputs: Sequence[Any], dtypes: list[torch.dtype]
    ) -> None:
        self.family, self.axes = family, family.axes(values)
        self.outputs = list(zip(map(torch.Size, family.output_dims(values)), dtypes, strict=True))
        self.has_judged_strides = [
            torch.is_tensor(own) and layout.describes(own.shape, own.stride())
            for own, layout in zip(inputs, family.layouts, strict=True)
        ]
        self.first_tensor = [torch.is_tensor(own) for own in inputs].index(True)


class Operator:
    def __init__(self, namespace: str, manifest_file: Path) -> None:
        self.manifest = manifest = json.loads(manifest_file.read_text(encoding="utf-8"))
        self.name: str = manifest["name"]
        self.domain = Domain(manifest)
        # How often the kernel has been called, from eager and from compiled code.
        self.runs = 0
        self._namespace, self._folder = namespace, manifest_file.with_suffix("")
        inputs = manifest["inputs"]
        self._dtypes = [getattr(torch, own["dtype"]) for own in manifest["outputs"]]
        self._written = [at for at, own in enumerate(inputs) if own["is_written"]]
        self._trained = [at for at, own in enumerate(inputs) if own["takes_gradient"]]
        self._plans: dict[Any, _Plan] = {}

        self._library = torch.library.Library(namespace, "FRAGMENT")
        declared = ", ".join(_declared(at, own) for at, own in enumerate(inputs))
        returned = ", ".join(["Tensor"] * len(self._dtypes))
        self._op = self._define(self.name, f"({declared}) -> ({returned})", self._run, self._fake)
        if self._trained:
            schema = f"({declared}, Tensor?[] upstream_gradients) -> Tensor[]"
            self._backward_op = self._define(
                f"{self.name}_backward", schema, self._run_backward, self._fake_backward
            )
        if not self._written:
            torch.library.register_autograd(
                self._op, self._backward, setup_context=self._save, lib=self._library
            )

    def __call__(self, *inputs: Any) -> Any:
        """Returns the output, or a tuple of them. Raises `ValueError` outside what was judged."""
        self._refuse_unjudged(inputs)
        return _returned(self.call(list(inputs)))

    def call(self, inputs: list[Any]) -> list[torch.Tensor]:
        """For a call that lies within the domain."""
        is_training = torch.is_grad_enabled() and any(
            inputs[at].requires_grad for at in self._trained
        )
        if is_training and not torch.compiler.is_compiling():
            self.runs += 1
            return self._compute(inputs)
        if self._written or torch.compiler.is_compiling() or _is_watched(inputs):
            return listed(self._op(*inputs))
        # The way through PyTorch's dispatcher would take twice as long.
        return self._infer(inputs)

    def load(self) -> None:
        """Imports or builds the kernel now, which its first call would otherwise do."""
        _ = self._kernel

    @functools.cached_property
    def _kernel(self) -> Any:
        kind = _KERNELS[self.manifest["kernel"]["language"]]
        return kind(self._folder, self.manifest, f"{self._namespace}_{self.name}_kernel")

    def _define(self, name: str, schema: str, real: Any, fake: Any) -> Any:
        self._library.define(name + schema)
        self._library.impl(name, real, "CompositeExplicitAutograd")
        torch.library.register_fake(f"{self._namespace}::{name}", fake, lib=self._library)
        return getattr(getattr(torch.ops, self._namespace), name).default

    def _refuse_unjudged(self, inputs: Sequence[Any]) -> None:
        if objection := self.domain.objection(inputs, as_laid_out=False):
            raise ValueError(f"{self.name}: {objection}")

    def _family(self, inputs: Sequence[Any]) -> tuple[Family, list[Any]]:
        if (found := self.domain.find(inputs, as_laid_out=False)) is None:
            raise ValueError(f"{self.name}: {self.domain.objection(inputs, as_laid_out=False)}")
        return found

    def _plan(self, inputs: Sequence[Any]) -> _Plan:
        """Raises `ValueError` outside what was judged. Gradients are for the caller to check."""
        key = signature(inputs)
        if key in self._plans and not is_transformed():
            return self._plans[key]
        with torch.no_grad():
            self._refuse_unjudged(inputs)
        plan = _Plan(*self._family(inputs), inputs, self._dtypes)
        if key is not None and len(self._plans) < MOST_REMEMBERED:
            self._plans[key] = plan
        return plan

    def _run(self, *inputs: Any) -> Any:
        return _returned(self._infer(list(inputs)))

    def _infer(self, inputs: list[Any]) -> list[torch.Tensor]:
        with torch.no_grad() if torch.is_grad_enabled() else contextlib.nullcontext():
            outputs = self._compute(inputs)
        self.runs += 1
        return outputs

    def _fake(self, *inputs: Any) -> Any:
        (family, values), first = self._family(inputs), next(filter(torch.is_tensor, inputs))
        outputs = zip(family.output_dims(values), family.output_layouts, self._dtypes, strict=True)
        made = [first.new_empty_strided(d, at.strides(d), dtype=dtype) for d, at, dtype in outputs]
        return _returned(made)

    def _compute(self, inputs: list[Any]) -> list[torch.Tensor]:
        plan = self._plan(inputs)
        first, family = inputs[plan.first_tensor], plan.family
        place = first.device
        is_cast = calls.autocast_type(place) is not None
        uncast = torch.autocast(place.type, enabled=False) if is_cast else None
        with device.selected(place), uncast or contextlib.nullcontext():
            given = list(map(self._as_judged, inputs, family.layouts, plan.has_judged_strides))
            if self.manifest["returns_outputs"]:
                outputs = self._in_order(self._kernel(given, [], plan.axes))
            else:
                outputs = [first.new_empty(dims, dtype=dtype) for dims, dtype in plan.outputs]
                self._kernel(given, outputs, plan.axes)
            for at in self._written:
                if given[at] is not inputs[at]:
                    inputs[at].copy_(given[at])
            if [(own.shape, own.dtype) for own in outputs] != plan.outputs:
                raise RuntimeError(f"{self.name} did not return outputs of {plan.outputs}")
            return list(_as_declared(outputs, family.output_layouts, inputs))

    def _as_judged(self, value: Any, layout: Layout, has_its_strides: bool) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if self._kernel.takes_dense_inputs:
            value, offset = value.contiguous(), 0
            layout = layouts.dense(value.shape) if value.data_ptr() % _ALIGNMENT else layout
        elif has_its_strides:
            offset = layout.offset * value.itemsize
        else:
            return layout.copy_of(value)
        return layout.copy_of(value) if (value.data_ptr() - offset) % _ALIGNMENT else value

    def _in_order(self, returned: Any) -> list[torch.Tensor]:
        names = [own["name"] for own in self.manifest["outputs"]]
        if isinstance(returned, dict) and all(name in returned for name in names):
            return [returned[name] for name in names]
        return listed(returned) if names else []

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.save_for_backward(*(own if torch.is_tensor(own) else None for own in inputs))
        ctx.scalars = [None if torch.is_tensor(own) else own for own in inputs]

    def _backward(self, ctx: Any, *upstream: Any) -> tuple[Any, ...]:
        if any(asks and at not in self._trained for at, asks in enumerate(ctx.needs_input_grad)):
            raise RuntimeError(f"{self.name} is asked for a gradient that was not checked")
        inputs = [
            s if t is None else t for t, s in zip(ctx.saved_tensors, ctx.scalars, strict=True)
        ]
        found = dict(zip(self._trained, self._backward_op(*inputs, list(upstream)), strict=True))
        return tuple(found.get(at) for at in range(len(inputs)))

    def _run_backward(self, *arguments: Any) -> list[torch.Tensor]:
        """A compiled graph keeps only tensors, so the forward pass is run again for its context."""
        *inputs, upstream = arguments
        with _recording():
            inputs = [own.detach() if torch.is_tensor(own) else own for own in inputs]
            sources = [inputs[at].requires_grad_() for at in self._trained]
            pairs = zip(self._compute(inputs), upstream, strict=True)
            outputs, given = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
            found = torch.autograd.grad(outputs, sources, given, materialize_grads=True)
        dense = [layouts.dense(own.shape) for own in found]
        return list(_as_declared(list(found), dense, [*inputs, *upstream]))

    def _fake_backward(self, *arguments: Any) -> list[torch.Tensor]:
        return [arguments[at].new_empty(arguments[at].shape) for at in self._trained]


def _is_watched(inputs: list[Any]) -> bool:
    """Whether a tracer, a mode or a subclass of tensors should see the call as one operator."""
    has_mode = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    is_plain = all(calls.is_plain_tensor(own) for own in inputs if torch.is_tensor(own))
    return bool(has_mode or torch._C._get_tracing_state() or not is_plain)


def _as_declared(
    outputs: list[torch.Tensor], wanted: list[Layout], inputs: list[Any]
) -> Iterator[torch.Tensor]:
    """An operator's outputs have the strides of its fake ones, and share memory with nothing."""
    taken = {own.untyped_storage().data_ptr() for own in inputs if torch.is_tensor(own)}
    for output, layout in zip(outputs, wanted, strict=True):
        if output.requires_grad:
            output.register_hook(_as_upstream)
        is_own = output.untyped_storage().data_ptr() not in taken and not output.storage_offset()
        # Autograd lets nobody change in place a view that a `Function` made.
        is_own = is_own and not (output.requires_grad and output._is_view())
        if not (is_own and layout.describes(output.shape, output.stride())):
            output = layout.copy_of(output)
        taken.add(output.untyped_storage().data_ptr())
        yield output


def _as_upstream(gradient: torch.Tensor | None) -> torch.Tensor | None:
    """The judge gives a backward pass dense gradients, and does not differentiate it."""
    if torch.is_grad_enabled():
        raise RuntimeError("a kernel's second derivatives were not checked: undo() it for this")
    if gradient is None:
        return None
    return (
        gradient.clone()
        if (gradient := gradient.contiguous()).data_ptr() % _ALIGNMENT
        else gradient
    )


@contextlib.contextmanager
def _recording() -> Iterator[None]:
    """PyTorch turns autograd off inside an operator."""
    excluded = torch._C._dispatch_tls_local_exclude_set()
    for name in _AUTOGRAD:
        excluded = excluded.remove(getattr(torch._C.DispatchKey, name))
    included = torch._C._dispatch_tls_local_include_set()
    with torch._C._ForceDispatchKeyGuard(included, excluded), torch.enable_grad():
        yield


def _declared(at: int, operand: dict[str, Any]) -> str:
    if not operand["is_scalar"]:
        kind = f"Tensor(a{at}!)" if operand["is_written"] else "Tensor"
    else:
        kind = {"bool": "bool", "int": "SymInt", "uint": "SymInt"}.get(
            operand["dtype"].rstrip("0123456789"), "float"
        )
    return f"{kind} {operand['name']}"


def listed(returned: Any) -> list[Any]:
    if isinstance(returned, dict):
        returned = list(returned.values())
    if isinstance(returned, (list, tuple)):
        return [leaf for item in returned for leaf in listed(item)]
    return [] if returned is None else [returned]


def _returned(outputs: list[torch.Tensor]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None
