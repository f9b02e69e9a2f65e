"""The steps that set up a cross-compiler for the guest, from downloads that are pinned by hash."""

import json
import os
import re
import shutil
import sys
import venv
from collections.abc import Iterator
from pathlib import Path

from workbench.packages.native.folder import BuildFolder, StepError
from workbench.packages.wheels import sha256_of

HERE = Path(__file__).parent
DOWNLOAD_MB = 170

# Only its headers are used, and pyconfig.h is rewritten, so the Linux build serves any machine.
_CPYTHON = "linux-64/python-3.14.0-h32b2ec7_103_cp314.conda"
_CPYTHON_SHA256 = "0b2b29d9de342b1a5fb4ef38dcce6e8d5edcd51f6f3dd29e62bca1f58a217d5d"
_CHANNEL_VARIABLE = "MCP_WORKBENCH_CONDA_CHANNEL"
# It skips Python's shutdown, since it has been seen to crash after a complete download.
_FETCH = """\
import asyncio, os, pathlib, sys, rattler, rattler.package_streaming as packages
url = rattler.Channel(sys.argv[1]).base_url + sys.argv[2]
asyncio.run(packages.download_to_path(rattler.Client(), url, pathlib.Path(sys.argv[3])))
os._exit(0)
"""
_EXTRACT = """\
import pathlib, sys, rattler.package_streaming as packages
packages.extract(*map(pathlib.Path, sys.argv[1:]))
"""

# Only a guest that is being built can see the standard library. Its own folder is mounted at /0.
_PROBE_WORLD = "package local:probe;\nworld probe { export run: func(); }\n"
_PROBE = """\
import wit_world

with open("/python/_sysconfig_vars__wasi_wasm32-wasi.json") as source:
    with open("/0/config.json", "w") as copy:
        copy.write(source.read())

class WitWorld(wit_world.WitWorld):
    def run(self):
        pass
"""


def install_tools(work: BuildFolder) -> None:
    venv.create(work.bin.parent, clear=True, symlinks=True)
    work.pip("install", "--only-binary=:all:", "-r", HERE / "tools.txt")
    # The one program of the machine's that meson's rules call.
    (work.bin / "rm").symlink_to(shutil.which("rm") or "/bin/rm")


def fetch_headers(work: BuildFolder) -> None:
    archive, unpacked = work.root / "cpython.conda", work.root / "cpython"
    channel = os.environ.get(_CHANNEL_VARIABLE) or "conda-forge"
    work.download(work.python, "-I", "-c", _FETCH, channel, _CPYTHON, archive)
    if sha256_of(archive) != _CPYTHON_SHA256:
        raise StepError(f"{_CPYTHON} does not have the pinned hash")
    work.run(work.python, "-I", "-c", _EXTRACT, archive, unpacked)
    shutil.copytree(unpacked / "include/python3.14", work.sysroot / "include", dirs_exist_ok=True)
    shutil.rmtree(unpacked)
    archive.unlink()


def probe_guest(work: BuildFolder) -> None:
    """Build an empty guest, to learn its CPython's configuration and its libc's functions."""
    (folder := work.root / "probe").mkdir(exist_ok=True)
    (folder / "world.wit").write_text(_PROBE_WORLD)
    (folder / "entry.py").write_text(_PROBE)
    start = f"import sys; sys.path[:] = {list(filter(None, sys.path))!r}; import componentize_py"
    options = ("-d", "world.wit", "componentize", "-p", ".", "entry", "-o", "guest.wasm")
    code = f"{start}; componentize_py.script()"
    work.run(sys.executable, "-I", "-S", "-c", code, *options, cwd=folder)
    # Symbols, not the library itself: wasm-ld crashes on a libc.so taken out of a component.
    symbols = _libc_symbols((folder / "guest.wasm").read_bytes())
    (work.sysroot / "libc.txt").write_text("\n".join(symbols))

    values = json.loads((folder / "config.json").read_bytes())
    header = work.sysroot / "include/pyconfig.h"
    names = re.findall(r"^(?:#define|/\* #undef) ([A-Z]\w+)", header.read_text(), re.MULTILINE)
    lines = ["#pragma once", "#ifndef _GNU_SOURCE", "#define _GNU_SOURCE 1", "#endif"]
    lines += [f"#define {name} {values[name]}" for name in dict.fromkeys(names) if values.get(name)]
    header.write_text("\n".join([*lines, ""]))


def build_support_library(work: BuildFolder) -> None:
    root = work.sysroot
    shutil.copytree(HERE / "sysroot", root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (root, root / "shim"):  # The installed ones may be read-only.
        folder.chmod(0o700)
    work.run(*compiler(work, "c", "-O2"), "-O2", "-c", "support.c", "-o", "support.o", cwd=root)
    # compiler-rt: the arithmetic of long double and of complex numbers.
    options = ("-target", "wasm32-wasi", "-fPIC", "-OReleaseFast", "-fstrip", "-fno-builtin", "-lc")
    source = work.zig.parent / "lib/compiler_rt.zig"
    work.run(work.zig, "build-obj", source, *options, "-femit-bin=rt.o", cwd=root)
    work.run(work.zig, "ar", "rcs", "libsupport.a", "support.o", "rt.o", cwd=root)


def compiler(work: BuildFolder, language: str, optimization: str) -> list[str]:
    command = (work.python, "-IS", HERE / "compiler.py", work.zig.parent, work.sysroot)
    return [*map(str, command), optimization, language]


def _libc_symbols(component: bytes) -> list[str]:
    """Return the exports of the core module that is named libc.so."""
    import wasmtime

    for module in _sections(component, kind=1):
        # A custom section called "name", whose first entry is the module's own.
        if any(part.startswith(b"\x04name\x00\x08\x07libc.so") for part in _sections(module, 0)):
            return [export.name for export in wasmtime.Module(wasmtime.Engine(), module).exports]
    raise StepError("the guest has no libc.so, so this componentize-py is not supported")


def _sections(binary: bytes, kind: int) -> Iterator[bytes]:
    """Yield the sections of one kind in a WebAssembly module or component."""
    at = 8
    while at < len(binary):
        found, size, shift = binary[at], 0, 0
        while True:  # The size is in LEB128.
            at += 1
            size |= (binary[at] & 0x7F) << shift
            shift += 7
            if binary[at] < 0x80:
                break
        if found == kind:
            yield binary[at + 1 : at + 1 + size]
        at += 1 + size
