"""The names of stacks, repositories and tags. They follow from what was asked for."""

import hashlib
import re
from dataclasses import dataclass, replace

from builder.machine.engine import check_reference
from builder.matrix.request import spell_capability
from builder.matrix.stack import NONE, Request
from builder.targets.dockerfile import ImagePlan, stack_name
from builder.util.errors import InputError
from builder.util.secrets import redact

IMAGE_NAME = "envbuild"

_HASH_DIGITS = 12
_LONGEST_NAME = 100
_PREFIXES = {"python": "py", "torch_cuda": "cu", "apex_ref": "", "gpu": ""}
_ALWAYS_NAMED = ("cuda", "gcc", "torch", "torch_cuda", "python", "apex")
# On these, the first part of a path is an account, and cannot be a repository.
_ACCOUNT_HOSTS = ("docker.io", "ghcr.io", "quay.io")


@dataclass(frozen=True)
class Tags:
    moving: str  # the stack's name: always its newest image
    fixed: str  # the whole stack and the hash: never another image

    @property
    def candidate(self) -> str:
        return f"candidate-{self.fixed}"


def tags_of(name: str, plan: ImagePlan) -> Tags:
    return Tags(name, f"{stack_name(plan.lock.stack)}-{plan.fingerprint[:_HASH_DIGITS]}")


def name_of(whole: Request, own: Request) -> str:
    """The versions that were asked for, and all else that sets `own` apart from the project."""
    words = []
    for part, value in vars(replace(whole, platform=())).items():
        if getattr(own, part) or (part in _ALWAYS_NAMED and value and value != NONE):
            words += _words(part, value)
    name = re.sub(r"[^a-z0-9._-]", "", "-".join(words).lower()) or "default"
    if len(name) > _LONGEST_NAME:
        # People pull by this name, so its hash never changes.
        digest = hashlib.sha256(f"'{name}'".encode()).hexdigest()
        return f"{name[: _LONGEST_NAME - _HASH_DIGITS]}{digest[:_HASH_DIGITS]}"
    return name


def check_name(name: str) -> str:
    """A user's own name for a stack. It becomes a tag, a file's name and a job's."""
    if not re.fullmatch(r"(?!candidate-)[a-z0-9][a-z0-9._-]{0,63}(?<!-amd64)(?<!-arm64)", name):
        raise InputError(
            f"{name!r:.100} cannot be a stack's name.",
            "Use up to 64 lower-case letters, digits and . _ -. envbuild's own tags start with "
            "candidate-, or end with -amd64 or -arm64.",
        )
    return name


def _words(part: str, value: str | bool | tuple[str, ...]) -> list[str]:
    if isinstance(value, tuple):
        return [f"sm{gpu.replace('.', '')}" if spell_capability(gpu) else gpu for gpu in value]
    if isinstance(value, bool):
        return [part]
    if value == NONE:
        return [f"no{part}"]
    return [_PREFIXES.get(part, part) + (value.replace(".", "") if part == "torch_cuda" else value)]


def repository_of(registry: str) -> str:
    """HOST/PATH. A bare host or account gets the image's name added."""
    text = re.sub(r"^(https?|docker)://", "", registry.strip()).rstrip("/")
    host, _, path = text.partition("/")
    shown = redact(f"://{text}")[3:]
    if "@" in text or ":" in path:
        raise InputError(
            f"the registry {shown!r:.200} holds a login, a tag or a digest.",
            "Give HOST/PATH alone. envbuild chooses the tags, and uses `docker login`.",
        )
    if host != "localhost" and not re.search("[.:]", host):
        raise InputError(
            f"the registry {shown!r:.200} names no host.",
            "Write it like registry.example.org/team/toolchain, or docker.io/ACCOUNT/NAME.",
        )
    if not path or (host in _ACCOUNT_HOSTS and "/" not in path):
        text += f"/{IMAGE_NAME}"
    return check_reference(text)
