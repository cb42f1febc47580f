""".devcontainer/: the project's image, with a user, a compiler cache and editor settings."""

import json
from dataclasses import dataclass
from pathlib import Path

from builder.lock.update import describe
from builder.matrix.stack import Stack
from builder.progress import Reporter
from builder.smoke.container import SHARED_MEMORY
from builder.store.store import Store
from builder.targets import templates
from builder.targets.context import (
    GIT_FILES,
    MARKER,
    check_replaceable,
    normalise_modes,
    replacing,
    write_context,
)
from builder.targets.dockerfile import ImagePlan
from builder.targets.environment import IMAGE_ROOT
from builder.targets.generated import STAMP, check_writable, write_generated
from builder.targets.recipes import recipe_texts
from builder.targets.steps import write_texts

FOLDER = ".devcontainer"
CONFIG = "devcontainer.json"
DEFAULT_USER = "developer"

_CONTEXT = "context"
_CCACHE = "/var/cache/ccache"
_BESIDE = f"Replace it with --force, or keep both with --out {FOLDER}/envbuild"


@dataclass(frozen=True)
class Devcontainer:
    out: Path
    force: bool = False
    network: str | None = None

    def check(self) -> None:
        """Raises if something of the user's is in the way."""
        check_writable([self.out / CONFIG, self.out / "Dockerfile"], self.force, _BESIDE)
        if not self.force:
            check_replaceable(self.out / _CONTEXT)

    def write(
        self, plan: ImagePlan, store: Store, reporter: Reporter, project_folder: Path
    ) -> None:
        write_context(plan, self._context(), GIT_FILES, store, reporter, project_folder)
        self._write_files(plan.dockerfile(fetching=True), plan)

    def write_on(self, image: str, plan: ImagePlan) -> None:
        """Starts from an image that was built from the same lock, and so builds nothing."""
        with replacing(self._context()) as draft:
            write_texts(recipe_texts(["user.sh"]), draft / "kit")
            write_texts(GIT_FILES, draft)
            normalise_modes(draft)
        self._write_files(f"FROM --platform={plan.lock.platform} {image}\n", plan)

    def _context(self) -> Path:
        self.check()
        context = self.out / _CONTEXT
        if self.force and context.is_dir():
            (context / MARKER).touch()
        return context

    def _write_files(self, start: str, plan: ImagePlan) -> None:
        user = _remote_user(plan.user)
        dockerfile = templates.render(
            "devcontainer.Dockerfile.j2",
            start=start,
            stamp=STAMP,
            user=user,
            ccache=_CCACHE,
            root=IMAGE_ROOT,
        )
        config = json.dumps(self._config(plan.lock.stack, user), indent=2) + "\n"
        files = {self.out / "Dockerfile": dockerfile, self.out / CONFIG: config}
        write_generated(files, self.force, _BESIDE)

    def _config(self, stack: Stack, user: str) -> dict[str, object]:
        network = [f"--network={self.network}"] if self.network else []
        build = {"dockerfile": "Dockerfile", "context": _CONTEXT}
        return {
            "name": describe(stack),
            "build": {**build, "options": network} if self.network == "host" else build,
            "remoteUser": user,
            "updateRemoteUserUID": True,
            "hostRequirements": {"gpu": "optional"},
            "init": True,
            "capAdd": ["SYS_PTRACE", "SYS_ADMIN"],
            "runArgs": [f"--shm-size={SHARED_MEMORY}", *network],
            "mounts": [f"source=envbuild-ccache-${{devcontainerId}},target={_CCACHE},type=volume"],
            "customizations": {"vscode": _editor(stack), "envbuild": {"stamp": STAMP}},
        }


def _remote_user(image_user: str) -> str:
    """Only an account with a name can be given the host user's ids."""
    name = image_user.partition(":")[0]
    return DEFAULT_USER if name in ("", "root", "nobody") or name.isdecimal() else name


def _editor(stack: Stack) -> dict[str, object]:
    python = f"{IMAGE_ROOT}/python"
    includes = ["${workspaceFolder}/**", f"{IMAGE_ROOT}/cuda/include"]
    includes.append(f"{python}/include/python{stack.python}")
    if stack.torch:
        torch = f"{python}/lib/python{stack.python}/site-packages/torch/include"
        includes += [torch, f"{torch}/torch/csrc/api/include"]
    return {
        "extensions": ["ms-python.python", "ms-vscode.cpptools", "nvidia.nsight-vscode-edition"],
        "settings": {
            "python.defaultInterpreterPath": f"{python}/bin/python",
            "python.terminal.activateEnvironment": False,
            "C_Cpp.default.compilerPath": f"{IMAGE_ROOT}/cuda/bin/nvcc",
            "C_Cpp.default.includePath": includes,
            "files.associations": {"*.cu": "cuda-cpp", "*.cuh": "cuda-cpp"},
        },
    }
