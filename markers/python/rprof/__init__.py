"""Marks regions of a program for the rprof roofline profiler.

    with rprof.region("solve"):
        ...

    @rprof.region("assemble")
    def assemble(): ...

Regions may nest, overlap, recurse and repeat. One that is opened on the main
thread covers all the threads of its process; any other covers the thread that
opened it. Without rprof, markers do nothing.

SPDX-License-Identifier: MIT OR Apache-2.0
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

__all__ = ["begin", "end", "region"]

_Function = TypeVar("_Function", bound="Callable[..., Any]")
_BEGIN, _END = 1, 2

_hook: Callable[[int, bytes, int], None] | None = None
if _path := os.environ.get("RPROF_RUNTIME"):
    from ._hook import connect as _connect

    _hook = _connect(_path)


def _encode(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(
            f'a region needs a name, as in rprof.region("solve"), not {name!r}'
        )
    return name.encode("utf-8", "backslashreplace")


def _mark(operation: int, name: bytes) -> None:
    if _hook is not None:
        _hook(operation, name, len(name))


def begin(name: str) -> None:
    """Open a region, which this thread must `end`."""
    _mark(_BEGIN, _encode(name))


def end(name: str) -> None:
    """End a region that `begin` opened."""
    _mark(_END, _encode(name))


class region:
    """A context manager and decorator. Threads and recursion may share one."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = _encode(name)

    def __enter__(self) -> None:
        _mark(_BEGIN, self._name)

    def __exit__(self, *exception: object) -> None:
        _mark(_END, self._name)

    def __call__(self, function: _Function) -> _Function:
        if _hook is None:
            return function
        from ._wrap import wrap

        return cast(_Function, functools.wraps(function)(wrap(self, function)))
