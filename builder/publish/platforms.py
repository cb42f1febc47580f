"""One tag for a stack on both platforms. Each platform may be pushed by a job of its own.

NAME-amd64 and NAME-arm64 hold each one's newest image, and NAME lists them.
"""

import os

from builder.matrix.platform import AMD64, ARM64, PLATFORMS
from builder.publish.registry import Registry
from builder.util.errors import EnvbuildError


def part_tag(name: str, platform: str) -> str:
    return f"{name}-{PLATFORMS[platform].architecture}"


def has_arm(registry: Registry, name: str) -> bool:
    return registry.digest(part_tag(name, ARM64.container)) is not None


def keep_x86_image(registry: Registry, name: str) -> None:
    """Until Arm first joins it, the name itself holds x86's image."""
    part = part_tag(name, AMD64.container)
    if not (has_arm(registry, name) or registry.digest(part)) and (old := registry.digest(name)):
        _push_list(registry, part, [old])


def join(registry: Registry, name: str) -> None:
    """Again, if the other platform's job has pushed meanwhile."""
    listed: list[str] = []
    tags = [part_tag(name, platform) for platform in PLATFORMS]
    while (parts := list(filter(None, map(registry.digest, tags)))) != listed:
        _push_list(registry, name, listed := parts)


def _push_list(registry: Registry, tag: str, digests: list[str]) -> None:
    engine, target = registry.engine, f"{registry.repository}:{tag}"
    images = [f"{registry.repository}@{digest}" for digest in digests]
    if engine.is_podman:
        draft = f"localhost/envbuild-list:{os.urandom(6).hex()}"
        answer = engine.ask(
            "manifest", "create", "--all", draft, *(f"docker://{i}" for i in images)
        )
        if answer.ok:
            answer = engine.ask("manifest", "push", "--all=false", draft, f"docker://{target}")
        engine.ask("manifest", "rm", draft)
    else:
        answer = engine.ask("buildx", "imagetools", "create", "--tag", target, *images)
    if not answer.ok:
        raise EnvbuildError(
            f"cannot list the platforms under {target}: {answer.complaint}",
            "The images are pushed. Docker needs its buildx plugin for this; then publish again.",
        )
