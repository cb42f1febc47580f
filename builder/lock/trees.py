"""The files of a commit, checked out once in the store for locks, toolchains and builds alike."""

from pathlib import Path

from builder.lock.model import Source
from builder.progress import SILENT, Reporter
from builder.store import git
from builder.store.locks import exclusive
from builder.store.store import Store


def commit_tree(url: str, commit: str, store: Store, reporter: Reporter = SILENT) -> Path:
    """To be read only. The commit alone names it, since that fixes the submodules too."""
    tree = store.folder("sources") / commit
    with exclusive(tree.with_suffix(".lock")):
        if not tree.exists():
            git.checkout(url, commit, tree, store, reporter)
    return tree


def source_tree(source: Source, store: Store, reporter: Reporter = SILENT) -> Path:
    assert source.git and source.commit
    return commit_tree(source.git, source.commit, store, reporter)
