"""The folder of packages that a project's scripts may import."""

from pathlib import Path

from workbench.project.folders import Project
from workbench.project.pins import read_pins, unpacked_path


def packages_folder(project: Project) -> Path | None:
    """The pinned wheels, unpacked, to mount read-only. Blocks while it fetches what is missing."""
    pins = list(read_pins(project.packages_file).values())
    if not pins:
        return None
    folder = unpacked_path(pins)
    if folder.is_dir():
        return folder

    from workbench.project.index import Index
    from workbench.project.pinning import unpack_pins

    return unpack_pins(project, pins, Index())
