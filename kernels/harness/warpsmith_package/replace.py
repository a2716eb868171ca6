"""Puts operators in the place of the modules and functions that they were judged against."""

import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from . import calls, identity, pins
from .identity import at_path
from .operators import Operator

Model = TypeVar("Model", bound=torch.nn.Module)
# A path from a module, and the class or the function that was there when it was replaced.
_Held = tuple[tuple[str, Any], ...]
_LARGEST_TABLE = 1000


class _Count:
    """Of the calls of one target from eager code."""

    def __init__(self) -> None:
        self.calls, self.fallbacks = 0, 0
        # Why the last fallback was one, or why code of that name was left alone.
        self.reason: str | None = None


class _Rule:
    """Which calls one operator takes."""

    def __init__(self, operator: Operator, count: _Count) -> None:
        self.operator, self.count, replaces = operator, count, operator.manifest["replaces"]
        self.target, self.module, self.code = (replaces[k] for k in ("target", "module", "code"))
        self.is_module, self._state = replaces["is_module"], replaces["state"]
        self._arguments, self.result, self._settings, self._autocast = (
            calls.from_text(replaces[key])
            for key in ("arguments", "result", "settings", "autocast")
        )
        # A private one mostly repeats a public one, which makes the better reason.
        self._settings = dict(sorted(self._settings.items(), key=lambda own: own[0][0] == "_"))
        # Made here, since a trace may turn a value into a symbol, which it cannot format.
        self._reasons = {
            path: f"{path} differs from the judged {value}"
            for path, value in self._settings.items()
        }

    def objection(self, owner: Any, given: dict[str, Any], inputs: list[Any]) -> str | None:
        """Adds the operator's inputs to `inputs`."""
        if not calls.matches(given, self._arguments, inputs):
            return "its arguments other than tensors differ from those judged"
        for path, expected in self._settings.items():
            if not calls.matches(at_path(owner, path), expected, []):
                return self._reasons[path]
        for path in self._state:
            if not calls.matches(at_path(owner, path), ..., inputs):
                return f"{path} is no plain tensor"
        if objection := self.operator.domain.objection(inputs, as_laid_out=True):
            return objection
        is_alike = calls.autocast_type(inputs[0].device) == self._autocast
        return None if is_alike else "autocast is not set as it was when judged"


class Replacements:
    def __init__(self, operators: list[Operator]) -> None:
        standing_in = [own for own in operators if own.manifest["replaces"]]
        self._counts = {own.manifest["replaces"]["target"]: _Count() for own in standing_in}
        self._rules = [
            _Rule(own, self._counts[own.manifest["replaces"]["target"]]) for own in standing_in
        ]
        # What stands in for each class or function, kept so that compiled code stays valid.
        self._made: dict[Any, tuple[Any, tuple[pins.Pin, ...]]] = {}
        self._ours: set[Any] = set()
        # Each replaced function's namespace and name, with the models that it is replaced for.
        self._patches: list[tuple[dict[str, Any], str, weakref.WeakSet[torch.nn.Module]]] = []

    def apply(self, model: Model) -> Model:
        """Changes `model` in place, and returns it.

        A plain function is replaced in its own module, and so for every model of this process.
        """
        self.undo(model)
        identity.forget()
        # Parts first, so that a module is pinned to their final classes.
        for module in reversed(list(model.modules())):
            if rules := self._rules_for(module):
                _set_class(module, self._stand_in_class(module, rules))
        for namespace in self._namespaces(model):
            for name, found in list(namespace.items()):
                if inspect.isfunction(found):
                    self._patch(namespace, name, found, model)
        return model

    def undo(self, model: Model) -> Model:
        """Gives `model` its original code again, and returns it."""
        for module in model.modules():
            if type(module) in self._ours:
                _set_class(module, vars(type(module))["_stands_in_for"])
        for namespace, name, models in self._patches:
            models.discard(model)
            if not models and namespace.get(name) in self._ours:
                namespace[name] = namespace[name]._stands_in_for
        self._patches = [patch for patch in self._patches if patch[2]]
        return model

    def counts(self) -> dict[str, dict[str, Any]]:
        """By target: the `calls` that a kernel took, the `fallbacks`, and the last one's `reason`.

        Calls from code that torch.compile made are not counted.
        """
        return {target: dict(vars(count)) for target, count in self._counts.items()}

    def _rules_for(self, subject: Any) -> tuple[_Rule, ...]:
        """`subject` is a module or a function."""
        is_module = isinstance(subject, torch.nn.Module)
        owner = type(subject) if is_module else subject
        wanted = (owner.__name__, is_module)
        if not (named := [own for own in self._rules if (own.target, own.is_module) == wanted]):
            return ()
        try:
            identify = identity.of_module if is_module else identity.of_function
            code, reason = identify(subject).code, "its code is not the code judged"
        except calls.Unsupported as obstacle:
            code, reason = "", str(obstacle)
        if "_stands_in_for" in vars(owner):
            code, reason = "", "another package has replaced it"
        rules = tuple(own for own in named if own.code == code)
        if not rules:
            named[0].count.reason = f"one was left alone, since {reason}"
        return rules

    def _stand_in_class(self, module: torch.nn.Module, rules: tuple[_Rule, ...]) -> type[Any]:
        parts = tuple((path, type(own)) for path, own in module.named_modules() if path)
        found = identity.of_module(module)
        held = tuple((path, pins.original(own)) for path, own in found.functions.items())
        key = (type(module), rules, parts, held)
        return self._made_for(key, found, functools.partial(_subclass, *key))  # type: ignore[no-any-return]

    def _made_for(self, key: Any, found: identity.Identity, make: Callable[..., Any]) -> Any:
        """Made anew only if what it was pinned to has given way to code with the same text."""
        if key not in self._made or pins.changed(self._made[key][1]):
            pinned = tuple(found.pins)
            self._made[key] = make(pinned), pinned
            self._ours.add(self._made[key][0])
        return self._made[key][0]

    def _patch(self, namespace: dict[str, Any], name: str, found: Any, model: Model) -> None:
        for patched, patched_name, models in self._patches:
            if patched is namespace and patched_name == name:
                return models.add(model)
        if found in self._ours:
            return None
        if rules := self._rules_for(found):
            make = functools.partial(_wrapper, found, rules)
            namespace[name] = self._made_for(found, identity.of_function(found), make)
            self._patches.append((namespace, name, weakref.WeakSet([model])))
        return None

    def _namespaces(self, model: torch.nn.Module) -> Iterator[dict[str, Any]]:
        """Those of the model's code and of the functions that it imports, outside PyTorch."""
        kinds = {base for own in model.modules() for base in type(own).__mro__}
        found = [_globals(member) for kind in kinds for member in vars(kind).values()]
        found += [vars(sys.modules[own.module]) for own in self._rules if own.module in sys.modules]
        first = {id(own): own for own in found if own}
        imported = [_globals(member) for own in first.values() for member in own.values()]
        for namespace in (first | {id(own): own for own in imported if own}).values():
            if namespace.get("__name__", "").partition(".")[0] != "torch":
                yield namespace
                # A table of functions, such as that of a library's losses.
                tables = (own for name, own in namespace.items() if name != "__builtins__")
                yield from [
                    own for own in tables if type(own) is dict and len(own) < _LARGEST_TABLE
                ]


def _set_class(module: torch.nn.Module, kind: type[Any]) -> None:
    module.__class__ = kind
    # Compiled code checks a module's class only once its dictionary has changed.
    vars(module)["_changed"] = True
    del vars(module)["_changed"]


def _globals(member: Any) -> dict[str, Any]:
    return getattr(inspect.unwrap(member), "__globals__", {}) if inspect.isfunction(member) else {}


def _subclass(
    kind: type[Any],
    rules: tuple[_Rule, ...],
    parts: _Held,
    held: _Held,
    pinned: tuple[pins.Pin, ...],
) -> type[Any]:
    parameters = calls.Parameters(kind.forward, skipped=1)

    @functools.wraps(kind.forward)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = parameters.bind(args, kwargs)
        reason = _changed_part(self, parts, held) or pins.changed(pinned)
        is_taken, result = _offer(rules, self, given, reason)
        return result if is_taken else kind.forward(self, *args, **kwargs)

    def __reduce_ex__(self: Any, protocol: int) -> Any:
        """A copy or a pickle of a model has the original classes."""
        return kind.__new__, (kind,), self.__getstate__()

    members = {"forward": forward, "__reduce_ex__": __reduce_ex__, "_stands_in_for": kind}
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    return type(kind)(kind.__name__, (kind,), members | names)  # type: ignore[no-any-return,misc]


def _wrapper(
    original: Callable[..., Any], rules: tuple[_Rule, ...], pinned: tuple[pins.Pin, ...]
) -> Callable[..., Any]:
    parameters = calls.Parameters(original)

    @functools.wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        is_taken, result = _offer(rules, None, parameters.bind(args, kwargs), pins.changed(pinned))
        return result if is_taken else original(*args, **kwargs)

    vars(replaced)["_stands_in_for"] = original
    return replaced


def _changed_part(module: torch.nn.Module, parts: _Held, held: _Held) -> str | None:
    """A kernel for a whole module would skip a part that has been wrapped or hooked since."""
    for path, kind in parts:
        part = at_path(module, path)
        if type(part) is not kind or identity.is_hooked(part):
            return f"{path} has been changed or hooked"
    for path, function in held:
        if pins.original(at_path(module, path)) is not function:
            return f"{path} has been changed"
    return None


def _offer(
    rules: tuple[_Rule, ...], owner: Any, given: dict[str, Any], reason: str | None
) -> tuple[bool, Any]:
    """Whether an operator took the call, and its result. With a `reason`, none is asked."""
    # A count that compiled code read would have it compiled again for every call.
    counts = not torch.compiler.is_compiling()
    for rule in () if reason else rules:
        inputs: list[Any] = []
        reason = rule.objection(owner, given, inputs)
        if reason is None:
            if counts:
                rule.count.calls += 1
            return True, calls.filled(rule.result, iter(rule.operator.call(inputs)))
    if counts:
        rules[0].count.fallbacks += 1
        rules[0].count.reason = reason
    return False, None
