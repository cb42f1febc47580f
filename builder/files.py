"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import os
from pathlib import Path

from builder.errors import InputError

MAX_TEXT_BYTES = 1 << 20

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_LEGACY_ENCODINGS = ["cp1252", "gb18030", "cp932", "cp1251", "cp949", "big5"]
_EDITOR_NOISE = str.maketrans({"\xa0": " ", "\u3000": " ", "\ufeff": "", "\u200b": "", "\x1a": ""})


def decode(data: bytes) -> str:
    """Text with LF line ends and plain spaces, from bytes in any common encoding."""
    text = _decode(data)
    return text.replace("\r\n", "\n").replace("\r", "\n").translate(_EDITOR_NOISE)


def _decode(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    if data.count(0) > len(data) // 3:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        guess = from_bytes(data, cp_isolation=_LEGACY_ENCODINGS).best()
        return str(guess) if guess else data.decode("cp1252", errors="replace")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A user's text file, or an InputError that says why it cannot be had."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.", "Check the path.") from error
    if len(data) > limit:
        raise InputError(
            f"{path} is larger than the limit of {limit >> 20} MiB.",
            "Check that this is the file you meant.",
        )
    text = decode(data)
    if "\0" in text:
        raise InputError(f"{path} is not a text file.", "Check that this is the file you meant.")
    return text


def from_home(path: Path | str) -> Path:
    """With `~` expanded. As in a shell, and unlike Path.expanduser, an unknown ~user stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def write_atomic(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """Replace `path` in one step, so that no reader and no crash sees half of it."""
    data = content.encode() if isinstance(content, str) else content
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if mode is not None:
            draft.chmod(mode)
        elif path.exists():
            draft.chmod(path.stat().st_mode & 0o7777)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
