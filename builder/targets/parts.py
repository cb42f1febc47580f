"""Some layers of a toolchain, installed into the store, for an environment that lacks them."""

import shutil
from collections.abc import Collection
from pathlib import Path

from builder.lock import components
from builder.matrix.stack import Stack
from builder.matrix.table import Matrix
from builder.progress import Reporter
from builder.store.artifact import Artifact
from builder.store.locks import exclusive
from builder.store.space import MOVE_THE_STORE
from builder.store.store import Store
from builder.targets.host import HostBuild, check_root, require_linux
from builder.targets.plan import layer_steps
from builder.targets.recipes import recipe_texts
from builder.targets.steps import digest_of, installer_of

# The fields of the stack that decide each layer.
_DECIDED_BY = {"gcc": "gcc", "python": "python", "nsys": "nsys", "ncu": "ncu", "tools": "glibc"}
# Which files a layer gets is not known before a solve, and no recipe depends on it.
_ANY_FILES = (Artifact("conda-forge", "linux-64/any.conda", 0, "0" * 64),)


def toolchain_path(
    stack: Stack, layers: Collection[str], store: Store, wheels: Collection[str] = ()
) -> Path:
    """Where `cached_toolchain` puts these layers. It is complete once it holds `ready`."""
    versions = {name: getattr(stack, _DECIDED_BY.get(name, "cuda")) for name in {"tools", *layers}}
    steps = layer_steps(dict.fromkeys(versions, _ANY_FILES), stack)
    recipes = recipe_texts(recipe for step in steps for recipe, *_ in step.commands)
    key = digest_of([versions, recipes, components.as_data(), *sorted(wheels)])[:12]
    return store.settings.cache / "toolchains" / key


def cached_toolchain(
    stack: Stack,
    layers: Collection[str],
    matrix: Matrix,
    store: Store,
    reporter: Reporter,
    wheels: Collection[str] = (),
) -> Path:
    """The root of a toolchain with `layers` and the build tools. Only the first call downloads.

    It leaves out the libraries that `wheels` bring.
    """
    store.folder("toolchains")
    root = toolchain_path(stack, layers, store, wheels)
    if (root / "ready").exists():
        return root
    from builder.lock.native import NativeLayers

    require_linux()
    check_root(root, MOVE_THE_STORE)
    with exclusive(root.with_suffix(".lock")):
        if not (root / "ready").exists():
            shutil.rmtree(root, ignore_errors=True)
            native = NativeLayers(stack, matrix, store, reporter)
            files = {name: native.layer(name, wheels) for name in ("installer", "tools", *layers)}
            HostBuild(root, installer_of(files), store, reporter).run(layer_steps(files, stack))
            (root / "ready").touch()
    return root
