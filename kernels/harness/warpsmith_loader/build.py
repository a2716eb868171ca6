"""`python -m warpsmith_loader.build MAIN [NAME=VALUE...]`: what compiling means for Python.

It checks the syntax of every file in the working folder and puts the defines into MAIN. It runs
none of the code, and reports as a compiler does.
"""

import ast
import sys
from pathlib import Path

from . import constants


def main(file: Path, defines: list[str]) -> str | None:
    """Returns the error, if there is one."""
    for path in sorted(Path().rglob("*.py")):
        try:
            compile(path.read_bytes(), str(path), "exec")
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or 1
            return f"{path.resolve()}:{line}: error: {getattr(error, 'msg', error)}"
    text = file.read_text(encoding="utf-8")
    values = {name: _expression(value) for name, _, value in (d.partition("=") for d in defines)}
    known = constants.names(text)
    for name in values.keys() - known:
        return (
            f"{file.resolve()}:1: error: a define replaces a module-level constant, and there is "
            f"no `{name} = ...`; there are: {', '.join(known) or 'none'}"
        )
    file.write_text(constants.replace(text, values), encoding="utf-8")
    return None


def _expression(value: str) -> str:
    """A bare name is on, as in C; what is no Python expression is a string."""
    try:
        ast.parse(value.strip(), mode="eval")
    except SyntaxError:
        return repr(value) if value else "1"
    return value


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
