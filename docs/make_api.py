"""Writes api.md from the docstrings."""

import ast
import enum
import functools
import importlib
import inspect
import re
from pathlib import Path

MODULES = ["", ".pairwise", ".image", ".bayes", ".evaluation", ".features", ".plot", ".dask"]


@functools.cache
def _definitions(module):
    tree = ast.parse(inspect.getsource(module))
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _signature(function):
    """From the source, so that it reads the same under every version of every dependency."""
    function = inspect.unwrap(function)
    line = function.__code__.co_firstlineno
    after = [node for node in _definitions(inspect.getmodule(function)) if node.lineno >= line]
    arguments = min(after, key=lambda node: node.lineno).args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments.args = [arg for arg in arguments.args if arg.arg not in ("self", "cls")]
    return f"({ast.unparse(arguments)})"


def _is_ours(function):
    function = inspect.unwrap(function)
    return (
        inspect.isfunction(function)
        and "patrec" in Path(function.__code__.co_filename).parts
        and function.__module__.startswith("patrec")
    )


def _members(kind):
    """Yield the heading and docstring of each public method and property written here."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("patrec")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = inspect.getattr_static(kind, name)
        # Properties, class methods and scikit-learn's conditional methods each wrap a function.
        wrapped = [getattr(member, slot, None) for slot in ("fget", "func", "__func__", "fn")]
        function = next(filter(None, wrapped), member)
        if callable(function) and _is_ours(function):
            is_value = isinstance(member, property | functools.cached_property)
            yield (
                name + ("" if is_value else _signature(function)),
                inspect.unwrap(function).__doc__,
            )


def _as_markdown(docstring):
    """Turn the "Parameters" and "Attributes" sections into lists."""
    text = re.sub(r"^(\w+)\n-+$", r"**\1**\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    return re.sub(r"^(\w[\w, ]*) : ", r"- `\1`: ", text, flags=re.MULTILINE)


def _entry(name, value):
    text = _as_markdown(value.__doc__ or "")
    if not inspect.isclass(value):
        return [f"### {name}", f"`{name}{_signature(value)}`", text]
    lines = [f"### {name}"]
    if _is_ours(value.__init__):
        lines.append(f"`{name}{_signature(value.__init__)}`")
    lines.append(text)
    if issubclass(value, enum.Enum):
        return [*lines, ", ".join(f"`{member.name}` = {member.value}" for member in value)]
    members = [
        f"- `{head}`" + (f": {' '.join(doc.split())}" if doc else "")
        for head, doc in _members(value)
    ]
    return [*lines, *(["**Methods and properties**", "\n".join(members)] if members else [])]


def render():
    blocks, seen = ["# API reference", "Made from the docstrings by `python docs/make_api.py`."], []
    for suffix in MODULES:
        module = importlib.import_module(f"patrec{suffix}")
        blocks.append(f"## patrec{suffix}")
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            if callable(value) and value not in seen:
                seen.append(value)
                blocks += _entry(name, value)
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render(), "utf-8")
