"""A lock: every file of a stack with its hash, and every git source with its commit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from builder.matrix.stack import Stack
from builder.store.artifact import Artifact

PLATFORM = "linux/amd64"
# The layer of wheels that only building the sources needs. They are not installed.
BUILD_WHEELS = "build"
# The option of a source that has the paths of the submodules that are not fetched.
UNUSED_SUBMODULES = "unused_submodules"


@dataclass(frozen=True)
class Base:
    """The base image. The first image build pins it: by `digest`, or by `id` if it is local."""

    image: str
    digest: str | None = None
    id: str | None = None
    user: str = ""  # the base's own USER, which the image ends with

    @property
    def pinned(self) -> bool:
        return bool(self.digest or self.id)

    @property
    def reference(self) -> str:
        return f"{self.image.partition('@')[0]}@{self.digest}" if self.digest else self.image


@dataclass(frozen=True)
class Source:
    """Something that is built in the finished toolchain. One of git, file and folder is set."""

    name: str
    kind: str  # "apex", "extension", or "package" for a pip requirement that has no wheel
    git: str | None = None
    commit: str | None = None
    file: Artifact | None = None
    folder: str | None = None  # relative to the lock
    subdirectory: str | None = None
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def unused_submodules(self) -> tuple[str, ...]:
        return self.options.get(UNUSED_SUBMODULES, ())


@dataclass(frozen=True)
class Lock:
    inputs: Mapping[str, object]  # what was asked for, to tell when envbuild.yaml has drifted
    stack: Stack
    base: Base
    layers: Mapping[str, tuple[Artifact, ...]]
    sources: tuple[Source, ...] = ()
    full_toolkit: bool = False
    platform: str = PLATFORM

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        """Every file, once."""
        files = [file for layer in self.layers.values() for file in layer]
        files += [source.file for source in self.sources if source.file]
        return tuple(dict.fromkeys(files))
