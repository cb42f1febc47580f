"""A step: recipes, their arguments and their inputs. Every target runs the same steps."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from builder.errors import InputError
from builder.lock.model import Source
from builder.resources import RECIPES
from builder.store.artifact import Artifact
from builder.store.store import Store

_LITTER = re.compile(r"(^|/)(\.|__pycache__)")


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    commands: tuple[tuple[str, ...], ...]  # each a file of recipes/, then its arguments
    lists: Mapping[str, tuple[Artifact, ...]] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)  # more inputs, by relative path
    source: Source | None = None  # a git source or a folder, which the step finds in source/
    source_digest: str = ""  # of a local folder's files, which no lock holds
    # A step whose output, left in $ENVBUILD_BUILT, is all that this one keeps of it.
    build: "Step | None" = None
    # Every step that must end before this one starts. None means all earlier ones.
    after: tuple[str, ...] | None = None
    piecemeal: bool = False  # its files may be installed in batches, as they arrive
    aside: bool = False  # no other layer needs it

    @property
    def artifacts(self) -> list[Artifact]:
        own = [file for files in self.lists.values() for file in files]
        return own + (self.build.artifacts if self.build else [])

    def inputs(self) -> dict[str, str]:
        lists = {f"{name}.list": file_list(files) for name, files in self.lists.items()}
        return {**lists, **self.texts}

    @property
    def digest(self) -> str:
        built = self.build and self.build.digest
        return digest_of([self.commands, self.inputs(), self.source, self.source_digest, built])


def file_list(files: Iterable[Artifact]) -> str:
    return "".join(f"{f.sha256} {f.filename} {f.origin} {f.name} {f.size}\n" for f in files)


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def folder_texts(folder: Path, below: str) -> dict[str, str]:
    """The text files that ship in `folder`, as paths that start with `below`."""
    return {
        f"{below}/{path.relative_to(folder).as_posix()}": path.read_text("utf-8")
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not _LITTER.search(path.relative_to(folder).as_posix())
    }


@cache
def recipe_texts() -> dict[str, str]:
    texts = folder_texts(RECIPES, "recipes")
    return {name: text for name, text in texts.items() if not name.startswith("recipes/host/")}


def fingerprint(steps: Iterable[Step], *more: object) -> str:
    """Changes whenever the result of running `steps` could."""
    return digest_of([[step.digest for step in steps], _recipes_digest(), more])


@cache
def _recipes_digest() -> str:
    return digest_of(recipe_texts())


def write_texts(texts: Mapping[str, str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", newline="\n")


def installer_of(layers: Mapping[str, tuple[Artifact, ...]]) -> Artifact:
    if not layers.get("installer"):
        raise InputError("the lock names no installer.", "Run `envbuild lock --upgrade all`.")
    return layers["installer"][0]


def micromamba(installer: Artifact, store: Store) -> Path:
    """The locked micromamba, unpacked. `installer` must be in the store."""
    import tarfile

    from builder.files import write_atomic

    program = store.folder("unpacked") / "installers" / installer.sha256 / "micromamba"
    if not program.exists():
        with tarfile.open(store.path(installer), "r|bz2") as package:
            member = next(each for each in package if each.name == "bin/micromamba")
            stream = package.extractfile(member)
            write_atomic(program, stream.read() if stream else b"", mode=0o755)
    return program
