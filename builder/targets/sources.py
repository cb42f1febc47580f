"""The folder that holds a locked source's files."""

import shutil
from pathlib import Path

from builder.lock.model import Source
from builder.progress import Reporter
from builder.store.store import Store


def source_folder(source: Source, project_folder: Path, store: Store, reporter: Reporter) -> Path:
    if source.folder:
        return (project_folder / source.folder).resolve()
    from builder.lock.trees import source_tree

    return source_tree(source, store, reporter)


def copy_source(
    source: Source, destination: Path, project_folder: Path, store: Store, reporter: Reporter
) -> None:
    """Of a user's folder, only what counts: no history, build output or ignored file."""
    folder = source_folder(source, project_folder, store, reporter)
    if not source.folder:
        shutil.copytree(folder, destination, symlinks=True)
        return
    from builder.source.tree import copy_files, list_files

    destination.mkdir(parents=True)
    copy_files(folder, list_files(folder), destination)
