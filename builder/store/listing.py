"""The files that the package indexes have of one project."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import unescape
from urllib.parse import unquote

from builder.secrets import redact, without_login
from builder.store import index
from builder.store.retry import Fault, retrying
from builder.store.store import Store
from builder.store.transport import Transport, local_path

_ANCHOR = re.compile(r"<a\s([^<>]{0,4000})>", re.I)
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s"']+))?""")
_MAX_PAGE_BYTES = 64 << 20


@dataclass(frozen=True)
class Listed:
    filename: str
    sha256: str = ""
    requires_python: str = ""
    yanked: bool = False


def parse_page(page: str) -> list[Listed]:
    """The files of a project's page, in either form of the simple API."""
    if not page.lstrip().startswith("{"):
        return list(_anchors(page))
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return [
            Listed(
                str(entry["filename"]),
                str((entry.get("hashes") or {}).get("sha256", "")),
                str(entry.get("requires-python") or ""),
                bool(entry.get("yanked")),
            )
            for entry in json.loads(page)["files"]
        ]
    return []


def _anchors(page: str) -> Iterator[Listed]:
    for anchor in _ANCHOR.finditer(page.replace('=">', '="&gt;').replace('="<', '="&lt;')):
        found = {k.lower(): unescape(v.strip("\"'")) for k, v in _ATTRIBUTE.findall(anchor[1])}
        link, _, sha256 = found.get("href", "").partition("#sha256=")
        filename = unquote(re.split("[?#]", link)[0].rpartition("/")[2])
        yield Listed(
            filename, sha256, found.get("data-requires-python", ""), "data-yanked" in found
        )


def list_files(name: str, store: Store) -> tuple[list[Listed], list[str]]:
    """The files, and a line for each index that could not be read."""
    settings = store.settings
    transport = Transport(settings)
    listed, faults = [], []
    for url in (*(f"{base}/{name}/" for base in settings.pypi), *settings.find_links):
        try:
            listed += retrying(partial(_read, transport, url), settings.retries, threading.Event())
        except Fault as fault:
            if fault.status not in (404, 410):
                faults.append(f"  {redact(without_login(url))}: {fault.reason}")
    return listed, faults


def _read(transport: Transport, url: str) -> list[Listed]:
    if (folder := local_path(url)) and folder.is_dir():
        if not (folder / "index.html").exists():
            return [Listed(path.name) for path in folder.iterdir()]
        url = (folder / "index.html").as_uri()
    page = bytearray()
    with transport.open(url, accept=index.ACCEPT) as body:
        for chunk in body.chunks:
            page += chunk
            if len(page) > _MAX_PAGE_BYTES:
                raise Fault(f"the page is over the limit of {_MAX_PAGE_BYTES >> 20} MiB")
    return parse_page(page.decode("utf-8-sig", "replace"))
