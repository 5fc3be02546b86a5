"""Packs the package for pip (PEP 517) with nothing but the standard library."""

from __future__ import annotations

import base64
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

_VERSION = "0.1.0"
_STEM = f"rprof-{_VERSION}"
_METADATA = f"""\
Metadata-Version: 2.1
Name: rprof
Version: {_VERSION}
Summary: Marks regions of a program for the rprof roofline profiler
License: MIT OR Apache-2.0
Requires-Python: >=3.8
"""
_WHEEL = """\
Wheel-Version: 1.0
Generator: rprof
Root-Is-Purelib: true
Tag: py3-none-any
"""


def _read(*patterns: str) -> dict[str, bytes]:
    paths = sorted(path for pattern in patterns for path in Path().glob(pattern))
    return {path.as_posix(): path.read_bytes() for path in paths}


def _record(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest())
    return f"{name},sha256={digest.decode().rstrip('=')},{len(contents)}\n"


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    info = f"{_STEM}.dist-info"
    files = _read("rprof/*.py", "rprof/py.typed")
    files[f"{info}/METADATA"] = _METADATA.encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    records = "".join(_record(*file) for file in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()
    wheel = f"{_STEM}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return wheel


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = _read("rprof/*.py", "rprof/py.typed", "build_backend.py", "pyproject.toml")
    files["PKG-INFO"] = _METADATA.encode()
    sdist = f"{_STEM}.tar.gz"
    with tarfile.open(Path(sdist_directory, sdist), "w:gz") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(f"{_STEM}/{name}")
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return sdist
