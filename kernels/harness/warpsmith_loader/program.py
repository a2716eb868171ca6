"""A Python file that computes something: a function `run`, or a module class."""

import contextlib
import importlib.util
import inspect
import json
import os
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from . import constants, entries
from .bound import Bound
from .complaint import Complaint, Json
from .gpu_mode import task
from .own_files import OwnFiles
from .own_names import OwnNames
from .switches import Switches


class Program:
    """`spec` is a `Script` of src/judge/protocol/order.rs. `sizes` replace the file's own.

    `suffix` goes on the names of its operators, and `read` gets the other files that it reads.
    """

    def __init__(
        self,
        spec: Json,
        sizes: dict[str, int] | None = None,
        suffix: str = "",
        read: dict[str, str] | None = None,
    ) -> None:
        self.spec = spec
        self.switches = Switches()
        self._files = OwnFiles(spec, {} if read is None else read)
        self._names = OwnNames(suffix)
        self._main = Path(spec["main"])
        self.path = Path(self._files.copy_of(self._files.origin), self._main)
        if sizes:
            # In a file of its own, since Triton reads a kernel's source back.
            text = self.path.read_text(encoding="utf-8")
            self._main = self._main.with_stem("_".join([self.path.stem, *map(str, sizes.values())]))
            self.path = self.path.with_name(self._main.name)
            values = {name: str(size) for name, size in sizes.items()}
            self.path.write_text(constants.replace(text, values), encoding="utf-8")
        self.module = types.ModuleType("unloaded")
        self._bound: Bound | None = None
        self.task: task.Task | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Gives it its own switches, modules, operators and caches."""
        os.environ["TRITON_CACHE_DIR"] = f"{self.spec['cache']}/triton"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{self.spec['cache']}/inductor"
        with self.switches.applied(), self._files.in_use(), self._names.in_use():
            yield

    def load(self) -> None:
        origin, parts = Path(self._files.origin), self._main.with_suffix("").parts
        self._files.search_path[:0] = [str((origin / self._main).parent), str(origin)]
        _adopt_triton_cache(Path(self.spec["cache"], "triton"))
        with self.running():
            if self.spec.get("is_extension"):
                self._bound = Bound(Path(self._files.folder))
                return
            root = self.path.parents[len(parts) - 1]
            if len(parts) > 1 and (root / parts[0] / "__init__.py").exists():
                # Inside its package, where its own folder must not hide installed modules.
                sys.path.append(sys.path.pop(0))
                self.module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
                return
            # Any other file gets a package of its own, so that it can import `.neighbour` too.
            package = types.ModuleType(f"warpsmith_{self.spec['role']}")
            package.__path__ = [str(origin)]
            self._files.modules[package.__name__] = sys.modules[package.__name__] = package
            name = ".".join([package.__name__, *parts])
            found = importlib.util.spec_from_file_location(name, origin / self._main)
            assert found and found.loader
            self.module = sys.modules[name] = importlib.util.module_from_spec(found)
            found.loader.exec_module(self.module)
            if is_task(self.spec):
                self.task = task.Task(self.module)

    def name_to_import(self, module: str) -> str:
        """For a file in the same folder, which may be loaded in another role and at other sizes."""
        name = module.removeprefix(f"warpsmith_{self.spec['role']}")
        if module != self.module.__name__:
            return name
        return name.removesuffix(self._main.stem) + Path(self.spec["main"]).stem

    def checker(self) -> Callable[[list[Any], list[Any]], Any] | None:
        """A reference's `check`, unless that is a helper with other parameters."""
        check = self.task.check if self.task else getattr(self.module, "check", None)
        return check if callable(check) and _takes(inspect.signature(check), 2) else None

    def entry(self) -> Callable[..., Any]:
        """A function, or a class to make a model of."""
        if self._bound:
            return self._bound.call
        if self.task:
            is_timed = self.spec["role"] != "reference"
            return entries.find(self.module, task.ENTRY) if is_timed else self.task.run
        if self.spec.get("entry") and not self.spec["is_reference"]:
            # Its own operators are found only among its own names.
            with self._names.in_use():
                return entries.find(self.module, self.spec["entry"])
        wanted = ["ModelNew", "run", "Model"]
        if self.spec["is_reference"]:
            wanted = ["Model", "run"] if hasattr(self.module, "get_inputs") else ["run", "Model"]
        for name in wanted:
            if callable(found := getattr(self.module, name, None)):
                return found  # type: ignore[no-any-return]
        raise Complaint("compile", f"it defines no {' or '.join(f'`{n}`' for n in wanted)}")

    def make_model(self, arguments: list[Any], seed: int) -> torch.nn.Module:
        """Two models that create their parameters alike get the same values from one seed."""
        with self.running():
            torch.manual_seed(seed)
            model: torch.nn.Module = self.entry()(*arguments)
        return model

    def init_inputs(self, seed: int) -> list[Any]:
        with self.running():
            torch.manual_seed(seed)
            return list(getattr(self.module, "get_init_inputs", list)())

    def is_model(self) -> bool:
        return inspect.isclass(self.entry())

    def takes_outputs(self, inputs: list[str], outputs: list[str]) -> bool | None:
        """Whether the function is handed its outputs, as against returning them.

        `None` if it takes any number of arguments, and only a call can tell.
        """
        if self.spec.get("returns") is not None:
            return not self.spec["returns"]
        if self._bound:
            return self._bound.fit(inputs, outputs)
        signature, name = entries.signature_of(self.entry()), self.spec.get("entry") or "run"

        def fits(names: list[str]) -> bool:
            return _takes(signature, len(names))

        if fits(inputs) and fits(inputs + outputs):
            # Further parameters with defaults are options, unless they are named as the outputs.
            following = list(signature.parameters.values())[len(inputs) :]
            rest = [p.name for p in signature.parameters.values() if p.kind == p.VAR_POSITIONAL]
            if rest:
                return False if rest == ["inputs"] else None
            return [p.name for p in following[: len(outputs)]] == outputs
        if fits(inputs) or fits(inputs + outputs):
            return not fits(inputs)
        raise Complaint(
            "compile",
            f"{name} must be {name}({', '.join(inputs + outputs)}), or {name}({', '.join(inputs)}) "
            f"and return {', '.join(outputs)}; it is {name}{signature}",
        )


def is_task(spec: Json) -> bool:
    """Whether it is the reference of a task of GPU MODE."""
    return bool(spec.get("is_reference")) and spec.get("entry") == task.ENTRY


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
    if isinstance(value, list | tuple) and not isinstance(value, PackedSequence):
        items = [mapped(item, change) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def _takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _adopt_triton_cache(folder: Path) -> None:
    """Triton lists a kernel's files by their whole paths, and these were built elsewhere."""
    for listing in folder.glob("*/__grp__*"):
        names = json.loads(listing.read_text())["child_paths"]
        paths = {name: str(listing.with_name(name)) for name in names}
        if paths != names:
            listing.write_text(json.dumps({"child_paths": paths}))
