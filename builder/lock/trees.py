"""The files of a commit, checked out once in the store for locks, toolchains and builds alike."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from builder.lock.model import Source
from builder.progress import SILENT, Reporter
from builder.store import git
from builder.store.locks import exclusive
from builder.store.store import Store


def commit_tree(
    url: str, commit: str, store: Store, reporter: Reporter = SILENT, without: Sequence[str] = ()
) -> Path:
    """To be read only. The commit and the submodules that are left out name it."""
    lacking = hashlib.sha256("\0".join(without).encode()).hexdigest()[:12]
    tree = store.folder("sources") / (f"{commit}-{lacking}" if without else commit)
    with exclusive(tree.with_suffix(".lock")):
        if not tree.exists():
            git.checkout(url, commit, tree, store, reporter, without)
    return tree


def source_tree(source: Source, store: Store, reporter: Reporter = SILENT) -> Path:
    assert source.git and source.commit
    return commit_tree(source.git, source.commit, store, reporter, source.unused_submodules)
