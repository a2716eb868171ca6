"""Lets Python rename a file into another folder, which Landlock refuses before Linux 5.19.

Triton's cache does that with every file. On such a kernel this folder comes first on `PYTHONPATH`.
"""

import contextlib
import errno
import functools
import importlib
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any


def _or_copy(move: Callable[..., None]) -> Callable[..., None]:
    def move_or_copy(src: Any, dst: Any, **folders: Any) -> None:
        try:
            move(src, dst, **folders)
        except OSError as error:
            if error.errno != errno.EXDEV or folders or not os.path.isfile(src):
                raise
            # By way of the target's folder, so that no reader sees half of the file.
            draft = f"{os.fsdecode(dst)}.{os.urandom(8).hex()}"
            # The sandbox lets no mode change later.
            os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, os.stat(src).st_mode | 0o200))
            shutil.copyfile(src, draft)
            move(draft, dst)
            os.unlink(src)

    # pathlib in Python 3.10 keeps these in a class, where a plain function would become a method.
    return functools.partial(move_or_copy)


for _name in ("rename", "replace"):
    setattr(os, _name, _or_copy(getattr(os, _name)))

# This file has hidden any other of its name.
sys.path.remove(os.path.dirname(__file__))
_this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)
