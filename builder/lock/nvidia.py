"""NVIDIA's own downloads: one archive for each component, or one runfile for them all."""

import json
from collections.abc import Iterable

from builder.matrix.platform import Platform
from builder.matrix.rows import CudaRelease
from builder.store.artifact import Artifact
from builder.store.store import Store
from builder.util.errors import EnvbuildError
from builder.util.progress import Reporter


def archives(
    release: CudaRelease,
    platform: Platform,
    store: Store,
    required: Iterable[str],
    optional: Iterable[str] = (),
) -> tuple[Artifact, ...]:
    """The named components, as the release's manifest lists them."""
    text = store.read("nvidia", f"redist/{release.manifest}", release.manifest_sha256 or None)
    required = list(required)
    try:
        entries = {
            name: component[platform.nvidia]
            for name, component in json.loads(text).items()
            if isinstance(component, dict) and platform.nvidia in component
        }
        wanted = [entries[name] for name in [*required, *optional] if name in entries]
        files = tuple(
            Artifact("nvidia", f"redist/{e['relative_path']}", int(e.get("size", 0)), e["sha256"])
            for e in wanted
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise EnvbuildError(
            f"{release.manifest} is not one of NVIDIA's manifests.",
            "Check that ENVBUILD_MIRROR_NVIDIA names a copy of NVIDIA's compute/cuda folder.",
        ) from error
    if lacking := [name for name in required if name not in entries]:
        raise EnvbuildError(
            f"{release.manifest} lists no {', '.join(lacking)} for {platform.nvidia}.",
            "Choose another version. --nsys none and --ncu none leave a profiler out.",
        )
    return files


def runfile(release: CudaRelease, store: Store, reporter: Reporter) -> Artifact:
    if not release.runfile:
        raise EnvbuildError(
            f"the matrix names no runfile for CUDA {release.version}.", "Add one with --matrix."
        )
    if not release.runfile_sha256:
        return store.add("nvidia", release.runfile, reporter)
    size = store.size_of("nvidia", release.runfile)
    return Artifact("nvidia", release.runfile, size, release.runfile_sha256)
