"""A Python file that computes something: a function `run`, or a module class."""

import importlib.util
import inspect
import linecache
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import constants
from .complaint import Complaint, Json
from .switches import Switches


class Program:
    """`spec` is a `Script` of src/judge/protocol/order.rs. `sizes` replace the file's own."""

    def __init__(self, spec: Json, sizes: dict[str, int] | None = None) -> None:
        self.spec = spec
        self.switches = Switches()
        self.path = Path(spec["folder"], spec["main"])
        if sizes:
            # In a file of its own, since Triton reads a kernel's source back.
            text = self.path.read_text(encoding="utf-8")
            self.path = self.path.with_stem("_".join([self.path.stem, *map(str, sizes.values())]))
            values = {name: str(size) for name, size in sizes.items()}
            self.path.write_text(constants.replace(text, values), encoding="utf-8")
        self.module = types.ModuleType("unloaded")

    def load(self) -> None:
        folder, package = self.spec["folder"], f"warpsmith_{self.spec['role']}"
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [folder]
        parts = self.path.relative_to(folder).with_suffix("").parts
        found = importlib.util.spec_from_file_location(".".join([package, *parts]), self.path)
        assert found and found.loader
        self.module = sys.modules[found.name] = importlib.util.module_from_spec(found)
        # The copy runs, and finds its data files beside the original.
        origin = self.spec.get("origin")
        self.module.__file__ = str(Path(origin, self.spec["main"]) if origin else self.path)
        # Whoever reads a class's source back gets the text that runs.
        lines = self.path.read_text(encoding="utf-8").splitlines(keepends=True)
        linecache.cache[self.module.__file__] = (0, None, lines, self.module.__file__)
        sys.path[:0] = [str(self.path.parent), folder]
        before = set(sys.modules)
        with self.switches.applied():
            found.loader.exec_module(self.module)
        # Another program may have a helper of the same name.
        for name in sys.modules.keys() - before:
            if str(vars(sys.modules[name]).get("__file__")).startswith(folder):
                del sys.modules[name]

    def entry(self) -> Callable[..., Any]:
        """A function, or a class to make a model of."""
        wanted = [self.spec["entry"]] if self.spec.get("entry") else ["ModelNew", "run", "Model"]
        if self.spec["is_reference"]:
            wanted = ["Model", "run"] if hasattr(self.module, "get_inputs") else ["run", "Model"]
        for name in wanted:
            if callable(found := getattr(self.module, name, None)):
                return found  # type: ignore[no-any-return]
        raise Complaint("compile", f"it defines no {' or '.join(f'`{n}`' for n in wanted)}")

    def make_model(self, arguments: Callable[[], list[Any]], seed: int) -> torch.nn.Module:
        """Two models that create their parameters alike get the same values from one seed."""
        with self.switches.applied():
            torch.manual_seed(seed)
            given = arguments()
            torch.manual_seed(seed)
            model: torch.nn.Module = self.entry()(*given)
        return model

    def init_inputs(self) -> list[Any]:
        return list(getattr(self.module, "get_init_inputs", list)())

    def is_model(self) -> bool:
        return inspect.isclass(self.entry())

    def takes_outputs(self, inputs: list[str], outputs: list[str]) -> bool:
        """Whether the function is handed its outputs, as against returning them."""
        if self.spec.get("returns") is not None:
            return not self.spec["returns"]
        signature = inspect.signature(self.entry())

        def fits(names: list[str]) -> bool:
            try:
                signature.bind(*names)
            except TypeError:
                return False
            return True

        if fits(inputs) and fits(inputs + outputs):
            # Further parameters with defaults are options, unless they are named as the outputs.
            following = list(signature.parameters.values())[len(inputs) :]
            is_open = any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values())
            return is_open or [p.name for p in following[: len(outputs)]] == outputs
        if fits(inputs) or fits(inputs + outputs):
            return not fits(inputs)
        raise Complaint(
            "compile",
            f"run must be run({', '.join(inputs + outputs)}), or run({', '.join(inputs)}) and "
            f"return {', '.join(outputs)}; it is run{signature}",
        )


def state_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """The parameters and buffers, which code that is no model takes after the inputs."""
    named = [*model.named_parameters(), *model.named_buffers()]
    return {name: tensor.detach() for name, tensor in named if tensor.numel() > 0}


def leaves(value: Any) -> list[Any]:
    """The items of nested lists, tuples and dictionaries, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same nesting, with each leaf changed."""
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)
