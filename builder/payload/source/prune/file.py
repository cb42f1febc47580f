"""Prunes one output of the preprocessor."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from .declarations import Declaration, Origin, Unit
from .kinds import Kind
from .reach import Reach

_LAYOUT = re.compile(r"\n(?:\s|(?<=\n)#(?: \d|pragma GCC diagnostic).*)*")
_EMPTY_BLOCK = re.compile(r'extern "C(?:\+\+)?" ?\{\s*\}\s*')
_PATH = re.compile(r'"(/[^"\\\n]*)')


def prune(file: Path, libraries: tuple[str, ...]) -> None:
    """Rewrite the file, and write its essence beside it."""
    unit = Unit(os.fsdecode(file.read_bytes()), libraries)
    Reach(unit)
    file.write_bytes(os.fsencode(unit.joined(lambda each: each.is_kept)))
    Path(f"{file}.essence").write_text(essence(unit))


def essence(unit: Unit) -> str:
    """A digest of the kept text. It is the same for each Python, unless the file reaches Python."""

    def is_loose(each: Declaration) -> bool:  # each Python includes these in an order of its own
        return each.origin is Origin.C or (each.origin is Origin.SYSTEM and not each.scope)

    def is_in_order(each: Declaration) -> bool:
        return each.is_kept and not is_loose(each) and each.kind is not Kind.ASSERTION

    text, count = _LAYOUT.sub("\n", unit.joined(is_in_order)), 1
    while count:
        text, count = _EMPTY_BLOCK.subn("", text)
    # __FILE__, which torch's checks put in their messages.
    text = _PATH.sub(lambda path: Path(path[1]).name if path[1] in unit.files else path[0], text)
    loose = (each for each in unit.declarations if each.is_kept and is_loose(each))
    in_any_order = {_LAYOUT.sub("\n", unit.text[each.start : each.end]).strip() for each in loose}
    # The layout counts in the project's own files, for raw strings and __builtin_LINE.
    own = [Path(name) for name, origin in unit.files.items() if origin is Origin.OWN]
    files = sorted(file.read_bytes() for file in own if file.is_file())
    parts = [*map(os.fsencode, [text, *sorted(in_any_order)]), *files]
    if ".incbin" in text:  # the assembler will read a file of its own
        parts.append(os.urandom(16))
    return hashlib.sha256(b"\0".join(parts)).hexdigest()
