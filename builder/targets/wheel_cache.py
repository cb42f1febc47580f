"""The wheels that were built from source, kept by all that went into them."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from builder.store.store import Store
from builder.targets.recipes import payload_digest
from builder.util.files import made_once
from builder.util.hashing import digest_of
from builder.util.secrets import redact


@dataclass(frozen=True)
class WheelKey:
    source: object  # what names its files
    arguments: Sequence[str]  # of payload/source
    build_packages: object
    environment: object  # the Python, torch, compilers and architectures
    recipe: str = field(default_factory=lambda: payload_digest("source"))

    @property
    def name(self) -> str:
        return digest_of(self)[:32]


def kept_wheel(key: WheelKey, store: Store) -> Path | None:
    return next((store.settings.cache / "wheels" / key.name).glob("*.whl"), None)


def cached_wheel(
    key: WheelKey, store: Store, build: Callable[[Path], object], again: bool = False
) -> tuple[Path, bool]:
    """The folder that holds the wheel, and whether it was there. `build` fills an empty one."""
    built = []

    def make(draft: Path) -> None:
        draft.mkdir()
        build(draft)
        built.append(draft)
        (draft / "key.json").write_text(redact(json.dumps(asdict(key), indent=2)), "utf-8")

    folder = store.folder("wheels") / key.name
    made_once(folder, make, again or (folder.exists() and not any(folder.glob("*.whl"))))
    with suppress(OSError):
        os.utime(folder)  # for `prune`
    return folder, not built
