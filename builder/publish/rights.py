"""Whether a registry would take a push. No engine can ask that without pushing."""

import re
from contextlib import suppress
from urllib.parse import urljoin, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import requests

from builder.store.settings import Settings

_REFUSED = (401, 403)
_SECONDS = 15
# Docker Hub's API is on another host than its images' names.
_API_HOSTS = {"docker.io": "registry-1.docker.io"}
_LOOPBACK = re.compile(r"(localhost|127\.[\d.]+)(:\d+)?")


def refuses_upload(repository: str, account: tuple[str, str] | None, settings: Settings) -> bool:
    """Opens an upload, and cancels it. False also where only the engine can reach the registry."""
    host, _, path = repository.partition("/")
    # As engines do, plain HTTP is for loopback alone.
    for scheme in ("https", "http") if _LOOPBACK.fullmatch(host) else ("https",):
        url = f"{scheme}://{_API_HOSTS.get(host, host)}/v2/{path}/blobs/uploads/"
        with (
            suppress(requests.RequestException, ValueError, LookupError),
            requests.Session() as web,
        ):
            web.verify = str(settings.ca_bundle) if settings.ca_bundle else True
            return _is_refused(web, url, path, account)
    return False


def _is_refused(
    web: requests.Session, url: str, path: str, account: tuple[str, str] | None
) -> bool:
    answer = web.post(url, auth=account, timeout=_SECONDS)
    kind, _, challenge = answer.headers.get("WWW-Authenticate", "").partition(" ")
    if answer.status_code in _REFUSED and kind.lower() == "bearer":
        fields = parse_keqv_list(parse_http_list(challenge))
        query = {"service": fields.get("service"), "scope": f"repository:{path}:pull,push"}
        grant = web.get(fields["realm"], params=query, auth=account, timeout=_SECONDS)
        if not grant.ok:
            return grant.status_code in _REFUSED
        token = grant.json().get("token") or grant.json()["access_token"]
        web.headers["Authorization"], account = f"Bearer {token}", None
        answer = web.post(url, timeout=_SECONDS)
    upload = urljoin(url, answer.headers.get("Location", ""))
    if answer.ok and urlsplit(upload)[:2] == urlsplit(url)[:2]:
        web.delete(upload, auth=account, timeout=_SECONDS)
    return answer.status_code in _REFUSED
