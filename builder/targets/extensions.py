"""apex and the extensions of envbuild.yaml, as steps of a build."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from builder.lock.layers import BUILD_WHEELS
from builder.lock.model import Lock, Source
from builder.sources.arguments import recipe_arguments
from builder.sources.options import BuildOptions
from builder.sources.tree import digest_files, list_files
from builder.targets.steps import Step
from builder.targets.wheel_cache import WheelKey
from builder.util.errors import InputError


def extension_steps(lock: Lock, project_folder: Path, against: object) -> Iterator["Step"]:
    """`against` stands for the toolchain that compiles them."""
    for source in lock.sources:
        if source.kind != "package":
            yield _step(source, lock, project_folder, against)


def folder_of(source: Source, project_folder: Path) -> Path:
    folder = (project_folder / str(source.folder)).resolve()
    if not folder.is_dir():
        raise InputError(
            f"the lock builds {source.name} from {folder}, which is missing.",
            "Bring the project's folders along with its lock.",
        )
    return folder


def _step(source: Source, lock: Lock, project_folder: Path, against: object) -> "Step":
    options = replace(
        BuildOptions.from_json(source.options), subdirectory=source.subdirectory or ""
    )
    for_build, for_install = recipe_arguments(source.name, options)
    lists = {
        "source": (source.file,) if source.file else (),
        "build": lock.layers.get(BUILD_WHEELS),
        "prebuilt": (source.wheel,) if source.wheel else (),
    }
    texts, content = {}, ""
    if source.folder:
        folder = folder_of(source, project_folder)
        files = list_files(folder)
        texts, content = {"files.json": json.dumps(files, indent=0)}, digest_files(folder, files)
    files_of_source = [source.commit, source.unused_submodules, source.file and source.file.sha256]
    files_of_source += [source.wheel.sha256] if source.wheel else []
    for_install += [f"--gpu={gpu}" for gpu in lock.named_gpus]
    build_wheels = [file.sha256 for file in lock.layers.get(BUILD_WHEELS, ())]
    build = Step(
        name=f"{source.kind}-{source.name}-build",
        title=f"Check the prebuilt {source.name}" if source.wheel else f"Compile {source.name}",
        commands=(("take-wheel.sh", *for_install), ("build-extension.sh", *for_build)),
        lists={name: files for name, files in lists.items() if files},
        texts=texts,
        source=source if source.git or source.folder else None,
        wheel_key=WheelKey([*files_of_source, content], for_build, build_wheels, against),
        compiles=True,
    )
    return Step(
        name=f"{source.kind}-{source.name}",
        title=f"Prove and install {source.name}",
        commands=(("install-extension.sh", *for_install),),
        build=build,
        compiles=True,
    )
