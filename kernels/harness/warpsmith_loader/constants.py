"""A module's top-level constants, read and replaced in its text."""

import ast
from collections.abc import Iterator, Mapping


def sizes(text: str) -> dict[str, int]:
    """The constants that are positive integers written out, as against derived from others."""
    found = {}
    for name, value in _constants(ast.parse(text)):
        if not all(isinstance(part, _ARITHMETIC) for part in ast.walk(value)):
            continue
        number = eval(compile(ast.Expression(value), "size", "eval"))
        if type(number) is int and 0 < number < 2**63:
            found[name] = number
    return found


def names(text: str) -> list[str]:
    return list(dict(_constants(ast.parse(text))))


def replace(text: str, values: Mapping[str, str]) -> str:
    """Gives constants other values, each an expression. Every line keeps its number."""
    # The parser counts columns in bytes.
    lines = text.encode().splitlines(keepends=True)
    chosen = [(name, node) for name, node in _constants(ast.parse(text)) if name in values]
    for name, node in sorted(chosen, key=lambda pair: _start(pair[1]), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        new = b"(" + values[name].encode() + b"\n" * (last - first) + b")"
        lines[first : last + 1] = (before + new + after).splitlines(keepends=True)
    return b"".join(lines).decode()


_ARITHMETIC = (ast.Constant, ast.BinOp, ast.operator)


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _constants(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for statement in module.body:
        if isinstance(statement, ast.Assign):
            # In `a = b = 8` there is one value to replace, and so one name.
            yield from _paired(statement.targets[0], statement.value)
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            yield from _paired(statement.target, statement.value)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match target, value:
        case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
            for pair in zip(targets, values, strict=True):
                yield from _paired(*pair)
        case ast.Name(id=name), ast.Tuple(elts=items) | ast.List(elts=items):
            yield from ((f"{name}_{at}", item) for at, item in enumerate(items))
        case ast.Name(id=name), ast.Call(func=ast.Attribute(attr="constexpr"), args=[inner]):
            yield name, inner
        case ast.Name(id=name), _:
            yield name, value
