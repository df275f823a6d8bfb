"""Digests of the files that define a world, by which an edited world is told from the original."""

import ast
import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

_OURS = ("worldbridge", "worldbridge_servers", "gymnasium", "pettingzoo")
_first_digests: WeakKeyDictionary[ModuleType, str] = WeakKeyDictionary()


def digest_file(path: Path) -> str:
    """A digest of a text file that does not depend on its line endings or byte order mark."""
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(text).hexdigest()[:16]


@functools.cache
def digest_secret(text: str) -> str:
    """A digest of text that may be a secret: short, and slow to try guesses against."""
    return hashlib.scrypt(text.encode(), salt=b"worldbridge", n=2**13, r=8, p=1, dklen=4).hex()


def is_users(code: type | FunctionType | ModuleType) -> bool:
    """Whether it is the user's, and not of Python or an installed package."""
    if isinstance(code, ModuleType):
        return _is_users(code)
    file = getattr(sys.modules.get(code.__module__), "__file__", None)
    if code.__module__ == "__main__" or (file is None and code.__module__ not in sys.modules):
        return True
    return file is not None and _is_users_file(file, code.__module__)


def python_sources(named: Iterable[Any], held: Iterable[Any]) -> dict[str, str]:
    """A digest for each of the user's files that defines these, or that such a file imports.

    Args:
        named: The factory and the wrappers, whose own files count even if they are installed.
        held: The layers, and what they hold.
    """
    waiting = [module for each in named for module in _modules_of(each) if _is_theirs(module)]
    waiting += [module for each in held for module in _modules_of(each) if _is_users(module)]
    digests: dict[ModuleType, str] = {}
    while waiting:
        if (module := waiting.pop()) not in digests:
            with suppress(OSError):  # It came from an archive, or has been moved.
                digests[module] = _digest_module(module)
                waiting += filter(_is_users, _imported_by(module))
    return {f"{module.__name__.replace('.', '/')}.py": digests[module] for module in digests}


def _digest_module(module: ModuleType) -> str:
    now = digest_file(Path(module.__file__ or ""))
    first = _first_digests.setdefault(module, now)
    # A file that was edited after its import describes neither the old world nor the new one.
    return now if now == first else first + now


def _modules_of(value: Any) -> list[ModuleType]:
    while isinstance(value, functools.partial | MethodType):
        value = value.func if isinstance(value, functools.partial) else value.__func__
    if isinstance(value, ModuleType):
        return [value] if _is_users(value) else []
    kind = value if isinstance(value, type) else type(value)
    definitions = [value] if isinstance(value, FunctionType) else kind.__mro__
    return [sys.modules[each.__module__] for each in definitions if each.__module__ in sys.modules]


def _imported_by(module: ModuleType) -> Iterator[ModuleType]:
    """Only imports that ran with the module: a later one would depend on what the world did."""
    with suppress(SyntaxError, ValueError):
        nodes: list[ast.AST] = [ast.parse(Path(module.__file__ or "").read_bytes())]
        for node in nodes:
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                with suppress(ImportError):  # A relative import in a branch that was not taken.
                    base = importlib.util.resolve_name(relative, module.__package__)
                    names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
            elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
                nodes += ast.iter_child_nodes(node)
            yield from (sys.modules[name] for name in names if name in sys.modules)


def _is_theirs(module: ModuleType) -> bool:
    """Whether a module has a file, and is part of neither Python nor what we stand on."""
    name = module.__spec__.name if module.__spec__ else module.__name__
    package, file = name.partition(".")[0], getattr(module, "__file__", None)
    return bool(file) and package not in _OURS and package not in sys.stdlib_module_names


def _is_users(module: ModuleType) -> bool:
    return _is_theirs(module) and _is_users_file(module.__file__ or "", module.__name__)


@functools.cache
def _is_users_file(file: str, module: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    is_pythons = Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return not (is_installed or is_pythons or module.partition(".")[0] in _OURS)
