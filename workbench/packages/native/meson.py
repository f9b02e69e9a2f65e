"""The steps that build one recipe with meson, and store what it would install."""

import json
import re
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

from workbench.packages.native import store, toolchain
from workbench.packages.native.folder import BuildFolder, StepError
from workbench.packages.native.model import Download, Patch, Recipe
from workbench.packages.wheels import read_wheel, unpack

_CROSS_FILE = """\
[binaries]
c = {c!r}
cpp = {cpp!r}
ar = {ar!r}
python = {python!r}
cython = {cython!r}
[properties]
needs_exe_wrapper = true
skip_sanity_check = true
longdouble_format = 'IEEE_QUAD_LE'
[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
"""

# To learn an archive's metadata, `pip download` would have meson-python compile it for the host.
_METADATA_BACKEND = """\
import email, pathlib

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    metadata = pathlib.Path("PKG-INFO").read_bytes()
    info = pathlib.Path(folder, email.message_from_bytes(metadata)["Name"] + ".dist-info")
    info.mkdir()
    (info / "METADATA").write_bytes(metadata)
    return info.name
"""

# Static libraries, type stubs, tests and the SIMD test module are of no use to a script.
# numpy also lists a distutils that it lacks.
_LEFT_OUT = re.compile(r"\.(a|pyi)$|/(tests|__pycache__)(/|$)|/_simd\.|/numpy/distutils$")


class MesonBuild:
    def __init__(self, work: BuildFolder, recipe: Recipe) -> None:
        self._work = work
        self._recipe = recipe
        self._root = work.root / recipe.key
        self._build = self._root / "build"
        self._stand_ins = self._root / "stand-ins"
        self.source = self._root / f"{recipe.name}-{recipe.version}"

    def fetch(self) -> None:
        """Download the source and the pure dependencies, and patch the source."""
        recipe = self._recipe
        shutil.rmtree(self._root, ignore_errors=True)
        (backend := self._root / "backend").mkdir(parents=True)
        (backend / "mesonpy.py").write_text(_METADATA_BACKEND)
        self._download([recipe.source], "--no-binary=:all:", "--no-build-isolation")
        if recipe.wheels:
            self._download(recipe.wheels, "--only-binary=:all:")
        with tarfile.open(f"{self.source}.tar.gz") as archive:
            archive.extractall(self._root, filter="data")
        for patch in recipe.patches:
            _apply(patch, self.source)

    def _download(self, downloads: Iterable[Download], *options: str) -> None:
        pins = self._root / "requirements.txt"
        lines = (f"{pin.requirement} --hash=sha256:{pin.sha256}\n" for pin in downloads)
        pins.write_text("".join(lines))
        # The packages' Python is the guest's. Their build scripts also run on an older host.
        arguments = (*options, "--ignore-requires-python", f"-r{pins}", f"-d{self._root}")
        self._work.pip("download", *arguments, imports=self._root / "backend")

    def configure(self) -> None:
        work, recipe = self._work, self._recipe
        shutil.rmtree(self._build, ignore_errors=True)
        for needed in recipe.needs:
            self._write_stand_in(needed)
        cross_file = self._root / "cross.ini"
        settings = _CROSS_FILE.format(
            c=toolchain.compiler(work, "c", recipe.optimization),
            cpp=toolchain.compiler(work, "c++", recipe.optimization),
            ar=[str(work.zig), "ar"],
            python=str(work.python),
            cython=str(work.bin / "cython"),
        )
        cross_file.write_text(settings, "utf-8")
        work.run(
            work.python,
            self.source / recipe.meson if recipe.meson else work.bin / "meson",
            *("setup", self._build, "--cross-file", cross_file, "--wrap-mode=nodownload"),
            *("--prefix=/", "-Dpython.platlibdir=/site", "-Dpython.purelibdir=/site"),
            *recipe.options,
            cwd=self.source,
            imports=self._stand_ins,
        )

    def _write_stand_in(self, needed: Recipe) -> None:
        """Let the build import numpy for its headers, though the built one cannot run here."""
        built, stand_in = store.folder_of(needed) / needed.name, self._stand_ins / needed.name
        stand_in.mkdir(parents=True, exist_ok=True)
        code = f"def get_include(): return {str(built / '_core/include')!r}\n"
        (stand_in / "__init__.py").write_text(code, "utf-8")
        for declarations in built.glob("*.pxd"):
            shutil.copy(declarations, stand_in)

    def compile(self) -> None:
        """Compile and store the package. After an interruption, ninja does only what is left."""
        self._work.run(self._work.bin / "ninja", "-C", self._build, imports=self._stand_ins)
        plan = json.loads((self._build / "meson-info/intro-installed.json").read_bytes())
        with store.storing(self._recipe) as site:
            for source, installed in plan.items():
                if not _LEFT_OUT.search(installed):
                    _install(Path(source), site / Path(installed).relative_to("/site"))
            info = site / f"{self.source.name}.dist-info"
            _install(self.source / "PKG-INFO", info / "METADATA")
            for notice in self.source.glob("LICENSE*"):
                _install(notice, info / notice.name)
            for wheel in self._root.glob("*.whl"):
                unpack(read_wheel(wheel), site)


def _install(source: Path, target: Path) -> None:
    if source.is_dir():
        for inner in source.iterdir():
            if not _LEFT_OUT.search(f"/{inner.name}"):
                _install(inner, target / inner.name)
        return
    # Meson named each module for the Python that ran it.
    name = re.sub(r"\.cpython-[\w-]+\.so$", ".cpython-314-wasm32-wasi.so", target.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target.with_name(name))


def _apply(patch: Patch, source: Path) -> None:
    text = (source / patch.file).read_text("utf-8")
    if (count := text.count(patch.old)) != patch.count:
        raise StepError(f"{patch.file} has {patch.old!r} {count} times, not {patch.count}")
    (source / patch.file).write_text(text.replace(patch.old, patch.new), "utf-8")
