"""Holds a model's outputs and gradients to its own distance from a run in wider floats."""

import contextlib
import math
from typing import Any

import torch

from .. import calibration, device
from ..complaint import Complaint, Json
from ..program import leaves
from .chance import DrawsInFp32, WithoutDropout, random_state
from .subject import Subject, named_tensors

# How many times the original's error is allowed: over a whole tensor, and in its worst element.
_TIMES = (2.0, 4.0)
# The errors of a small tensor are a matter of luck.
_FEWEST_ELEMENTS, _TIMES_FOR_FEW = 1024, 3.0
# A share of a value that a few of FP32's elementary functions may lose, fast ones included.
_LEAST_ERROR = 1e-5
# In roundings, what is taken for the original's error if that cannot be measured.
_ASSUMED_ROUNDINGS = 8.0
# Beyond this, the error of a model that draws random numbers is taken to come of other draws.
_MOST_RANDOM_ERROR = 1 / 16
_OUTPUT = "the output"
_PIECE = 1 << 24


class Accuracy:
    def __init__(self, subject: Subject) -> None:
        self._subject, self.warning = subject, None
        torch.manual_seed(0)
        seeded, self.is_random = random_state(device.NAME), False
        own = self._results(subject.model)
        # Whether it draws random numbers, for dropout or anything else.
        self.is_random = random_state(device.NAME) != seeded
        if self.is_random:
            own = self._results(subject.model)
        self._draws_without_dropout = random_state(device.NAME) != seeded
        if not own:
            raise Complaint("runtime", "it returns no tensor, so nothing could be compared")
        self._forms = {name: (tensor.shape, tensor.dtype) for name, tensor in own.items()}
        tensors = (*subject.model.parameters(), *own.values())
        floats = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
        roundoff = max((torch.finfo(t).eps / 2 for t in floats if t.itemsize > 1), default=0.0)
        self._floor = max(roundoff, _LEAST_ERROR)
        is_narrow = all(own.itemsize <= 2 for own in subject.model.parameters())
        try:
            wider = calibration.in_wider(torch.float32 if is_narrow else torch.float64)
            alike = [DrawsInFp32()] * (self._draws_without_dropout and not is_narrow)  # type: ignore[no-untyped-call]
            self._exact = self._results(subject.model, wider, *alike)
            self._errors = {name: _errors(own[name], self._exact[name]) for name in own}
            if self._has_other_draws(self._errors):
                raise RuntimeError("it then draws other random numbers")
        except Exception as error:
            why = str(error).strip().partition("\n")[0][:200]
            self.warning = (
                f"the model does not run in wider floats ({why}), so the tolerance is fixed"
            )
            assumed = _ASSUMED_ROUNDINGS * self._floor
            self._exact, self._errors = own, dict.fromkeys(own, (assumed, 4 * assumed))
        device.release_cached_memory()

    def allow_for(self, model: Any) -> None:
        """Another way to run the original, whose errors are allowed too."""
        results = self._results(model)
        errors = {n: _errors(own, self._exact[n]) for n, own in results.items() if n in self._exact}
        if self._has_other_draws(errors):
            raise RuntimeError("it draws other random numbers, so nothing could be compared")
        for name, new in errors.items():
            old = self._errors[name]
            self._errors[name] = max(old[0], new[0]), max(old[1], new[1])

    def check(self, model: Any) -> Json:
        """`failure` says what is wrong. `tolerance_used` is the largest share of it taken."""
        results = self._results(model)
        most = 0.0
        for name, form in self._forms.items():
            if name not in results or (results[name].shape, results[name].dtype) != form:
                return {"failure": f"{name} is missing, or has another shape or type"}
            luck = _TIMES_FOR_FEW if results[name].numel() < _FEWEST_ELEMENTS else 1.0
            errors = _errors(results[name], self._exact[name])
            for at, where in enumerate(("as a whole", "in its worst element")):
                error, own = errors[at], self._errors[name][at]
                allowed = _TIMES[at] * (luck * own + self._floor / 2)
                if not error <= allowed:
                    said = f"{name} is off by {error:.2g} of its size {where}"
                    return {"failure": f"{said}, where the original is off by {own:.2g}"}
                most = max(most, error / allowed if math.isfinite(allowed) else 0.0)
        return {"tolerance_used": most}

    def _has_other_draws(self, errors: dict[str, tuple[float, float]]) -> bool:
        """Errors that come of those would widen the tolerance until anything passed."""
        of_outputs = (own[0] for name, own in errors.items() if name.startswith(_OUTPUT))
        return self._draws_without_dropout and max(of_outputs, default=0.0) > _MOST_RANDOM_ERROR

    def _results(self, model: Any, *modes: Any) -> dict[str, torch.Tensor]:
        subject = self._subject
        subject.clear_gradients()
        torch.manual_seed(0)
        with contextlib.ExitStack() as entered:
            for mode in (*modes, *[WithoutDropout()] * self.is_random):
                entered.enter_context(mode)
            outputs = subject.step(model)
        found = {name: own.detach() for name, own in named_tensors(_OUTPUT, outputs)}
        inputs = ((f"input {at}", own) for at, own in enumerate(leaves(subject.inputs)))
        for name, own in (*subject.model.named_parameters(), *inputs):
            if isinstance(own, torch.Tensor) and own.is_leaf and own.grad is not None:
                found[f"the gradient of {name}"] = own.grad.to_dense()
        subject.clear_gradients()
        return found


def _errors(got: torch.Tensor, exact: torch.Tensor) -> tuple[float, float]:
    """As a share of the size of `exact`: over the whole tensor, and in the worst element."""
    if not got.is_floating_point():
        return (got != exact).float().mean().item(), 0.0
    pairs = list(zip(*(own.reshape(-1).split(_PIECE) for own in (got, exact)), strict=True))
    squares = sum(true.double().nan_to_num(0, 0, 0).square().sum().item() for _, true in pairs)
    scale, wrong, worst = math.sqrt(squares / exact.numel()) or 1.0, 0.0, 0.0
    for piece, true in ((a.double(), b.double()) for a, b in pairs):
        agrees = (piece == true) | (piece.isnan() & true.isnan())
        error = (piece - true).abs().nan_to_num(math.inf, math.inf).masked_fill(agrees, 0)
        wrong += error.square().sum().item()
        worst = max(worst, (error / (true.abs().nan_to_num(0, 0) + scale)).max().item())
    return math.sqrt(wrong / exact.numel()) / scale, worst
