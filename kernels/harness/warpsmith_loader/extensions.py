"""C++ extensions: each program builds its own, from the files that it has kept."""

import functools
import importlib.machinery
import inspect
import os
import re
import subprocess
import sys
import time
import types
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from .complaint import Complaint
from .own_files import OwnFiles
from .own_names import OwnNames

_MODULE = "torch.utils.cpp_extension"
_LIBRARY = re.compile(r"(TORCH_LIBRARY\w*\s*\(\s*)(\w+)(?=\s*,)")
# A macro that expands to the extension's name, which is renamed as a whole.
_OWN_NAME = "TORCH_EXTENSION_NAME"

Compiling = Callable[[], AbstractContextManager[None]]


def install(compiling: Compiling) -> None:
    """PyTorch's module is slow to import, so it is changed only once a program asks for it."""
    if _MODULE in sys.modules:
        _wrap(sys.modules[_MODULE], compiling)
    else:
        sys.meta_path.insert(0, _Finder(compiling))


class _Finder:
    def __init__(self, compiling: Compiling) -> None:
        self._compiling = compiling

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_wrap(module: types.ModuleType) -> None:
                execute(module)
                _wrap(module, self._compiling)

            vars(spec.loader)["exec_module"] = execute_and_wrap
        return spec


def _wrap(module: types.ModuleType, compiling: Compiling) -> None:
    def as_own(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def load_own(*args: Any, **kwargs: Any) -> Any:
            files, names = OwnFiles.active, OwnNames.active
            if not files or not names:
                return load(*args, **kwargs)
            given = inspect.signature(load).bind(*args, **kwargs).arguments
            build, started = _Build(files, names, given), time.time()
            with compiling():
                loaded = load(**given)
            build.note_headers(started)
            return loaded

        return load_own

    for name in ("load", "load_inline"):
        setattr(module, name, as_own(getattr(module, name)))


class _Build:
    def __init__(self, files: OwnFiles, names: OwnNames, given: dict[str, Any]) -> None:
        """Changes `given`, the arguments of `load` or `load_inline`, for this program."""
        self._files, self._names, self._name = files, names, given["name"]
        given["name"] += names.suffix
        self._folder = given["build_directory"] = f"{files.folder}-extensions/{given['name']}"
        os.makedirs(self._folder, exist_ok=True)

        paths = [self._find(path) for path in _listed(given.get("sources"))]
        texts = [Path(path).read_text(encoding="utf-8", errors="replace") for path in paths]
        inline = {key: _listed(given.get(key)) for key in ("cpp_sources", "cuda_sources")}
        for text in (*texts, *inline["cpp_sources"], *inline["cuda_sources"]):
            for _, namespace in _LIBRARY.findall(text):
                names.claim(self._name if namespace == _OWN_NAME else namespace)
        given |= {key: list(map(self._renamed, own)) for key, own in inline.items() if own}
        if paths:
            given["sources"] = list(map(self._source, paths, texts))

        # A header is taken from among the copies if it has been kept, and otherwise where it lies.
        folders = [self._find(path) for path in _listed(given.get("extra_include_paths"))]
        folders = [either for folder in folders for either in self._copy_and_original(folder)]
        given["extra_include_paths"] = [*folders, *dict.fromkeys(map(os.path.dirname, paths))]
        for key, prefix in (("extra_cflags", ""), ("extra_cuda_cflags", "-Xcompiler=")):
            flags = [new for flag in _listed(given.get(key)) for new in self._flags_for(flag)]
            # The dynamic linker would give two builds the same static variables of a template.
            given[key] = flags + [f"{prefix}-fno-gnu-unique"] * bool(names.suffix)

    def note_headers(self, started: float) -> None:
        listing = subprocess.run(
            ["ninja", "-t", "deps"], cwd=self._folder, capture_output=True, text=True, check=True
        )
        read = {line.strip() for line in listing.stdout.splitlines() if line.startswith(" ")}
        for path in filter(self._files.owns, (os.path.join(self._folder, own) for own in read)):
            if not self._files.is_copy(path) and started < os.path.getmtime(path) < time.time():
                raise Complaint("compile", f"{path} was saved while it was compiled: call again")
            self._files.note(path)

    def _find(self, path: str) -> str:
        """The code runs in a scratch folder, so a relative path starts where its author meant."""
        files = self._files
        starts = (os.getcwd(), files.origin, files.workspace)
        choices = [os.path.abspath(os.path.join(start, path)) for start in starts]
        exists = (own for own in choices if any(map(os.path.exists, self._copy_and_original(own))))
        return next(exists, choices[1])

    def _copy_and_original(self, path: str) -> list[str]:
        return [self._files.copy_of(path), path] if self._files.owns(path) else [path]

    def _flags_for(self, flag: str) -> list[str]:
        folder = flag.removeprefix("-I")
        is_plain = flag.startswith("-I/") and " " not in self._files.copy_of(folder)
        return [f"-I{own}" for own in self._copy_and_original(folder)] if is_plain else [flag]

    def _source(self, path: str, text: str) -> str:
        source = self._files.take(path) if self._files.owns(path) else path
        if (renamed := self._renamed(text)) == text:
            return source
        # Beside the copy, so that it finds the same headers. An unchanged file keeps its date.
        target = Path(self._files.copy_of(path))
        target = target.with_stem(target.stem + self._names.suffix)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(renamed, encoding="utf-8")
        return str(target)

    def _renamed(self, text: str) -> str:
        names, module = self._names, re.escape(self._name)
        text = _LIBRARY.sub(lambda found: found[1] + names.of(found[2]), text)
        text = re.sub(r'(?<=")\w+::(?=\w)', lambda found: names.of(found[0]), text)
        return re.sub(rf"PYBIND11_MODULE\s*\(\s*{module}\b", rf"\g<0>{names.suffix}", text)


def _listed(given: Any) -> list[str]:
    single = isinstance(given, str | os.PathLike)
    return [os.fspath(own) for own in ([given] if single else given or [])]
