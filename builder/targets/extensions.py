"""apex and the extensions of envbuild.yaml, as parts of a lock and as steps of a build."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from builder.lock.model import BUILD_WHEELS, Lock, Source
from builder.lock.project import Project
from builder.lock.wishes import Wishes
from builder.progress import Reporter
from builder.store.store import Store

if TYPE_CHECKING:
    from builder.targets.steps import Step

# The layers that a compiled module depends on.
_BUILT_AGAINST = ("gcc", "nvcc", "cuda-libraries", "python", "torch")


def wishes_for(project: Project, store: Store, reporter: Reporter) -> Wishes:
    request = project.request
    if not (project.extensions or request.apex or request.apex_ref or request.amp):
        return Wishes(project)
    from builder.source.locking import SourceLocker

    locker = SourceLocker(project, store, reporter)
    return Wishes(project, builds=locker.wishes(), lock_builds=locker.lock)


def extension_steps(lock: Lock, project_folder: Path) -> Iterator["Step"]:
    for source in lock.sources:
        if source.kind != "package":
            yield _step(source, lock, project_folder)


def _step(source: Source, lock: Lock, project_folder: Path) -> "Step":
    from dataclasses import replace

    from builder.errors import InputError
    from builder.source.arguments import recipe_arguments
    from builder.source.options import BuildOptions
    from builder.source.sizing import locked_architectures
    from builder.source.tree import digest_files, list_files
    from builder.targets.plan import layer_steps
    from builder.targets.steps import Step, digest_of, fingerprint

    options = replace(
        BuildOptions.from_json(source.options), subdirectory=source.subdirectory or ""
    )
    for_build, for_install = recipe_arguments(source.name, options)
    lists = {
        "source": (source.file,) if source.file else (),
        "build": lock.layers.get(BUILD_WHEELS),
    }
    texts, content = {}, ""
    if source.folder:
        folder = (project_folder / source.folder).resolve()
        if not folder.is_dir():
            raise InputError(
                f"the lock builds {source.name} from {folder}, which is missing.",
                "Bring the project's folders along with its lock.",
            )
        files = list_files(folder)
        texts, content = {"files.json": json.dumps(files, indent=0)}, digest_files(folder, files)
    layers = {name: lock.layers.get(name, ()) for name in _BUILT_AGAINST}
    against = [lock.stack.arch_list, fingerprint(layer_steps(layers, lock.stack))]
    build = Step(
        name=f"{source.kind}-{source.name}-build",
        title=f"Compile {source.name}",
        commands=(("build-extension.sh", *for_build),),
        lists={name: files for name, files in lists.items() if files},
        texts=texts,
        source=None if source.file else source,
        source_digest=digest_of([content, against]),
    )
    return Step(
        name=f"{source.kind}-{source.name}",
        title=f"Prove and install {source.name}",
        commands=(
            ("install-extension.sh", *for_install, *locked_architectures(lock).proof_arguments),
        ),
        build=build,
    )
