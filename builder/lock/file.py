"""envbuild.lock on disk: JSON with one file a line, so that a change reads well in a diff."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from builder.errors import InputError
from builder.files import read_text
from builder.lock.model import PLATFORM, Base, Lock, Source
from builder.matrix.stack import Stack
from builder.store.artifact import Artifact

FORMAT = 1
MAX_BYTES = 8 << 20

_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+/-]{0,200}")
_VERSION = re.compile(r"[0-9]+(\.[0-9]+){0,4}")
_ARCHITECTURE = re.compile(r"[0-9]+\.[0-9][af]?(\+PTX)?")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,200}")
_IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,511}")
_RELATIVE_PATH = re.compile(r"[^\x00-\x1f/][^\x00-\x1f]{0,1000}")
_USER = re.compile(r"[A-Za-z0-9._@:-]{0,100}")
_OPTIONAL_PARTS = ("torch", "torch_cuda", "torchvision", "torchaudio", "nsys", "ncu")


def dump_lock(lock: Lock) -> str:
    head = {
        "format": FORMAT,
        "platform": lock.platform,
        "inputs": lock.inputs,
        "stack": asdict(lock.stack),
        "full_toolkit": lock.full_toolkit,
        "base": _without_blanks(asdict(lock.base)),
        "sources": [_without_blanks(asdict(source)) for source in lock.sources],
    }
    layers = ",\n".join(
        f"    {json.dumps(name)}: [\n"
        + ",\n".join(f"      {json.dumps(asdict(file))}" for file in files)
        + "\n    ]"
        for name, files in lock.layers.items()
    )
    return f'{json.dumps(head, indent=2)[:-2]},\n  "layers": {{\n{layers}\n  }}\n}}\n'


def read_lock(path: Path) -> Lock:
    return parse_lock(read_text(path, MAX_BYTES), str(path))


def parse_lock(text: str, name: str) -> Lock:
    """A lock may come from anyone, and its values reach Dockerfiles: all of them are checked."""
    try:
        data = json.loads(text)
        version = data["format"]
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{name} is in format {version}, and this envbuild reads up to {FORMAT}.",
                "Upgrade envbuild.",
            )
        if version != FORMAT or data["platform"] != PLATFORM:
            raise ValueError("its format or platform is unknown")
        return _lock(data)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        if re.search(r"^<<<<<<< ", text, re.M):
            why = "it holds a merge conflict"
        raise InputError(
            f"{name} is not a valid lock: {why:.200}.",
            "Restore it from version control, or delete it and run `envbuild lock`.",
        ) from error


def _without_blanks(values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}


def _checked(value: Any, pattern: "re.Pattern[str]", optional: bool = False) -> Any:
    if not (value is None and optional) and not pattern.fullmatch(value):
        raise ValueError(f"{value!r} cannot be right")
    return value


def _lock(data: Mapping[str, Any]) -> Lock:
    base = data["base"]
    return Lock(
        inputs=dict(data["inputs"].items()),
        stack=_stack(data["stack"]),
        base=Base(
            image=_checked(base["image"], _IMAGE),
            digest=_checked(base.get("digest"), _DIGEST, optional=True),
            id=_checked(base.get("id"), _DIGEST, optional=True),
            user=_checked(base.get("user", ""), _USER),
        ),
        layers={
            _checked(name, _NAME): tuple(Artifact(**file) for file in files)
            for name, files in data["layers"].items()
        },
        sources=tuple(map(_source, data["sources"])),
        full_toolkit=data["full_toolkit"] is True,
    )


def _stack(data: Mapping[str, Any]) -> Stack:
    values = {field.name: data[field.name] for field in fields(Stack)}
    values["arch_list"] = tuple(_checked(arch, _ARCHITECTURE) for arch in data["arch_list"])
    _checked(values["apex"], _WORD, optional=True)
    for name in values.keys() - {"arch_list", "apex"}:
        _checked(values[name], _VERSION, optional=name in _OPTIONAL_PARTS)
    return Stack(**values)


def _source(data: Mapping[str, Any]) -> Source:
    source = Source(
        name=_checked(data["name"], _NAME),
        kind=_checked(data["kind"], re.compile("apex|extension|package")),
        git=_checked(data.get("git"), re.compile(r"[^\s-][^\n]*"), optional=True),
        commit=_checked(data.get("commit"), _COMMIT, optional="git" not in data),
        file=Artifact(**data["file"]) if "file" in data else None,
        folder=_checked(data.get("folder"), re.compile(r"[^\0\n]+"), optional=True),
        subdirectory=_checked(data.get("subdirectory"), _RELATIVE_PATH, optional=True),
        options={
            key: tuple(_checked(word, re.compile(r"[^\0\n]*")) for word in words)
            for key, words in data.get("options", {}).items()
        },
    )
    leaves_the_source = ".." in (source.subdirectory or "").split("/")
    if leaves_the_source or not (source.git or source.file or source.folder):
        raise ValueError(f"the source {source.name} cannot be right")
    return source
