"""The one way in which this package compiles a function."""

import gc
import multiprocessing
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import event
from numba.extending import is_jitted

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_NOTICE = f"{__package__}: compiling for a few seconds; later runs will reuse the result."


class _SignedFiles:
    """Numba's cache files, each of which also says what signature it was compiled for.

    Numba numbers them in turn, so two processes that compile side by side can take one number.
    The index would then lead to the other's code, in every later run.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        signature(files.save).bind("key", "code")  # fail now if these have changed, not in a fit
        signature(files.load).bind("key")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, (key, code))

    def load(self, key: Any) -> Any:
        saved_key, code = self._files.load(key) or (None, None)
        return code if saved_key == key else None


class _Compilations(event.Listener):
    """Explain the first wait for the compiler, and shorten each by pausing the garbage collector.

    Numba compiles under one lock, so these calls nest and never overlap.
    """

    def __init__(self) -> None:
        self._depth, self._has_told, self._was_collecting = 0, False, False

    def on_start(self, started: event.Event) -> None:
        if not self._is_ours(started):
            return
        self._depth += 1
        if self._depth == 1:
            self._was_collecting = gc.isenabled()
            gc.disable()
        if not self._has_told and _is_watched():
            self._has_told = True
            print(_NOTICE, file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        if self._is_ours(ended):
            self._depth -= 1
            if not self._depth and self._was_collecting:
                gc.enable()

    @staticmethod
    def _is_ours(compilation: event.Event) -> bool:
        return str(compilation.data["dispatcher"].py_func.__module__).startswith(f"{__package__}.")


def _is_watched() -> bool:
    """Say whether this process has a terminal or a prompt, as notebooks do, and is no worker."""
    is_shown = sys.stderr is not None and (hasattr(sys, "ps1") or sys.stderr.isatty())
    return is_shown and multiprocessing.current_process().name == "MainProcess"


event.register("numba:compile", _Compilations())


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile ``function`` on its first call, without the GIL, and keep the result on disk.

    Numba watches only the kernel's own file, and an upgrade leaves its cache in place. But it
    files the cache under the function's name, so that name gets a digest of the other sources.
    """
    options = _OPTIONS | options
    try:
        function.__qualname__ += "_" + _digest_imports(function.__module__).hex()[:12]
        compiled = numba.njit(cache=True, **options)(function)
        if is_jitted(compiled):  # not so under NUMBA_DISABLE_JIT
            compiled._cache._cache_file = _SignedFiles(compiled._cache._cache_file)
    except (OSError, RuntimeError, AttributeError, TypeError):
        # There are no sources to read, nowhere to write, or Numba's private cache has changed.
        return numba.njit(**options)(function)
    return compiled


def strict_kernel(function: Callable[..., Any]) -> Any:
    """Compile a `kernel` whose accuracy rests on the order of its sums, which is then kept."""
    return kernel(function, fastmath=False)


def inline(function: Callable[..., Any]) -> Any:
    """Mark a helper that only kernels call, and that is compiled into each of them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def _digest_imports(name: str) -> bytes:
    """Digest what a module's compiled code can take in from other files of the package."""
    digest = sha256(_source(__name__) + _overloads(name))
    for key, value in vars(sys.modules[name]).items():
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        if key.isupper() and isinstance(value, int | float):  # Numba freezes constants
            digest.update(repr(value).encode())
        elif (
            home not in (name, __name__)
            and str(home).startswith(f"{__package__}.")
            and (is_jitted(value) or b"numba.extending" in _source(home) or _overloads(home))
        ):
            digest.update(_source(home) + _digest_imports(home))
    return digest.digest()


@cache
def _overloads(name: str) -> bytes:
    """If files beside a module overload its functions, return those and their folder's helpers."""
    path = _path(name)
    helpers = _helpers_in(path.parent)
    importers = (source for source in helpers if f"from .{path.stem} import".encode() in source)
    return b"".join(helpers) if any(b"@overload(" in source for source in importers) else b""


@cache
def _helpers_in(folder: Path) -> list[bytes]:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return [source for source in sources if b"@inline" in source or b"numba.extending" in source]


@cache
def _source(name: str) -> bytes:
    return _path(name).read_bytes()


def _path(name: str) -> Path:
    return Path(getattr(sys.modules[name], "__file__", ""))
