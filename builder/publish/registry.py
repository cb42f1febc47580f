"""Asks a registry what a tag names. The engine asks, so its login and certificates apply."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any

from docker import APIClient
from docker.auth import load_config
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env
from requests import RequestException

from builder.machine.engine import Engine
from builder.publish.rights import refuses_upload
from builder.store.settings import Settings
from builder.util.errors import EnvbuildError

_ABSENT = re.compile(
    r"manifest unknown|name.unknown|not found|not known|deleted or has expired", re.I
)
_DENIED = re.compile(r"unauthorized|denied|forbidden|credentials|authenticat|password", re.I)


class _RefusalError(Exception):
    """The registry's own words."""


@dataclass(frozen=True)
class Registry:
    repository: str
    engine: Engine

    @property
    def host(self) -> str:
        return self.repository.partition("/")[0]

    def digest(self, tag: str) -> str | None:
        """None only if the tag is absent. A registry that does not answer is an error."""
        reference = f"{self.repository}:{tag}"
        try:
            return self._ask_podman(reference) if self.engine.is_podman else self._ask(reference)
        except _RefusalError as refusal:
            words = str(refusal).replace(reference, "")
            denied = _DENIED.search(words)
            # Some registries deny everyone a repository that does not exist yet.
            if self._logged_in() if denied else _ABSENT.search(words):
                return None
            hint = f"Log in: {self.engine.program} login {self.host}"
            raise EnvbuildError(
                f"cannot read {self.repository}: {refusal}",
                hint if denied else "Check the registry's name, and that the engine can reach it.",
            ) from refusal

    def require_push_rights(self, settings: Settings) -> None:
        """That a repository can be read says nothing of this."""
        if self.engine.is_podman and self._logged_in():
            return
        login = {} if self.engine.is_podman else self._login()
        if login.get("identitytoken"):
            return
        account = (login["username"], login["password"]) if login.get("username") else None
        if refuses_upload(self.repository, account, settings):
            who = "this login" if account else "anyone who is not logged in"
            raise EnvbuildError(
                f"{self.repository} takes no push from {who}.",
                f"Log in: {self.engine.program} login {self.host}",
            )

    def _ask(self, reference: str) -> str:
        if (client := self._client()) is None:
            # Not `docker manifest inspect`, which calls a registry that it cannot reach empty.
            ask = ("buildx", "imagetools", "inspect", "--format", "{{json .Manifest}}", reference)
            return str(json.loads(self._run(*ask))["digest"])
        try:
            with client:
                login = self._login()
                answer = client.inspect_distribution(reference, login)  # type: ignore[no-untyped-call]
        except APIError as error:
            raise _RefusalError(error.explanation) from error
        except RequestException as error:
            raise _RefusalError("the engine did not answer in time") from error
        return str(answer["Descriptor"]["digest"])

    def _ask_podman(self, reference: str) -> str:
        """podman tells an image's digest without pulling it only by adding it to a list."""
        scratch = f"localhost/envbuild-lookup:{os.urandom(6).hex()}"
        self._run("manifest", "create", scratch)
        try:
            self._run("manifest", "add", scratch, f"docker://{reference}")
            listed = json.loads(self._run("manifest", "inspect", scratch))
            return str(listed["manifests"][0]["digest"])
        finally:
            self.engine.ask("manifest", "rm", scratch)

    def _run(self, *arguments: str) -> str:
        answer = self.engine.ask(*arguments)
        if not answer.ok:
            raise _RefusalError((answer.failure or answer.stderr).strip().rpartition("\n")[2])
        return answer.stdout

    def _client(self) -> "APIClient | None":
        """None for an engine that only its own client can reach, as over ssh."""
        field = "{{.Endpoints.docker.Host}}"
        host = os.environ.get("DOCKER_HOST")
        host = host or self.engine.ask("context", "inspect", "--format", field).stdout.strip()
        if host.startswith("ssh:"):
            return None
        try:
            return APIClient(version="auto", **kwargs_from_env({**os.environ, "DOCKER_HOST": host}))
        except DockerException:
            return None

    def _login(self) -> dict[str, Any]:
        """From the client's configuration or its credential helper; empty if there is none."""
        try:
            found = load_config().resolve_authconfig(self.host) or {}
        except (DockerException, ValueError) as error:
            raise EnvbuildError(
                f"cannot read docker's login for {self.host}: {error}",
                f"Log in again: docker login {self.host}",
            ) from error
        return {key.lower(): value for key, value in found.items()}

    def _logged_in(self) -> bool:
        """Whether there is a stored login that the registry accepts."""
        if not self.engine.is_podman and not self._login():
            return False
        # With no name given, both clients try the login that they have stored.
        return self.engine.ask("login", self.host).ok
