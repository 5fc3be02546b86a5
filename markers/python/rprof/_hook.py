"""Finds rprof's runtime, just as rprof.h does."""

from __future__ import annotations

import atexit
import ctypes
import mmap
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_long, c_size_t, c_void_p

_EXIT, _JOIN = 3, 4
_VERSION = 1
_CODE_BYTES = 65536
_CONNECT_OFFSET = 16
_AT_SECURE = 23

# These keep the GIL, so that a marker gives other threads no turn.
_Hook = ctypes.PYFUNCTYPE(None, c_int, c_char_p, c_size_t)
_Connect = ctypes.PYFUNCTYPE(c_void_p, c_int, c_int)


def connect(path: str) -> Callable[[int, bytes, int], None] | None:
    if sys.platform != "linux" or ctypes.sizeof(c_void_p) != 8:
        return None
    libc = ctypes.CDLL(None)
    if libc.getauxval(c_long(_AT_SECURE)):
        return None
    try:
        with open(path, "r+b", buffering=0) as file:
            is_runtime = file.read(8) == b"rprof rt"
            address = _map_runtime(libc, file.fileno()) if is_runtime else None
    except OSError:
        return None
    if not address:
        return None
    hook = _Hook(address)
    hook(_JOIN, None, 0)
    # Tells rprof that the exit handlers ran, so the program was not cut short.
    atexit.register(hook, _EXIT, None, 0)
    return hook


def _map_runtime(libc: ctypes.CDLL, descriptor: int) -> int | None:
    # The mmap module cannot give the address of a read-only mapping.
    libc.mmap.restype = c_long
    size, access = c_size_t(_CODE_BYTES), mmap.PROT_READ | mmap.PROT_EXEC
    code = libc.mmap(None, size, access, mmap.MAP_SHARED, descriptor, c_long(0))
    if code == -1:
        return None
    address: int | None = _Connect(code + _CONNECT_OFFSET)(descriptor, _VERSION)
    libc.munmap(c_void_p(code), size)
    return address
