"""Shapes the interpreter while it is being built; every instance starts from the result."""

import importlib
import os
import py_compile
import sys

from guest import chance, clock, memory

# The build mounts the folder that holds entry.py here.
_EXPORT = "/0/python"
_LEFT_OUT = {"__pycache__", "idlelib", "turtledemo", "ensurepip", "site-packages", "test"}

# Already imported in every instance. The rest of the library loads from /python on demand.
_COMMON = """
    asyncio base64 bisect collections contextlib copy csv dataclasses datetime decimal difflib enum
    fnmatch fractions functools glob hashlib heapq inspect io itertools json math operator pathlib
    pprint random re shutil sqlite3 statistics string tempfile textwrap traceback typing unicodedata
    urllib.parse uuid zoneinfo _strptime encodings.ascii encodings.latin_1 encodings.utf_8_sig
"""


def prepare() -> None:
    # First, because modules keep what they import: `from time import monotonic`.
    clock.install()
    chance.install()
    _export_library()
    for name in _COMMON.split():
        importlib.import_module(name)


def seal() -> None:
    sys.path[:] = ["/python", "/packages", "/workspace"]
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = True
    memory.seal()


def _export_library() -> None:
    """Copy the standard library out, with bytecode: only the build can see it."""
    for folder, inner, names in os.walk("/python"):
        inner[:] = [it for it in inner if it not in _LEFT_OUT and not it.startswith("config-")]
        target = _EXPORT + folder.removeprefix("/python")
        os.makedirs(target, exist_ok=True)
        for name in names:
            with open(f"{folder}/{name}", "rb") as source, open(f"{target}/{name}", "wb") as copy:
                copy.write(source.read())
            if name.endswith(".py"):
                py_compile.compile(
                    f"{target}/{name}",
                    dfile=f"{folder}/{name}",
                    doraise=True,
                    invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
                )
