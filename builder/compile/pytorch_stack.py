"""The CUDA, GCC and Python that a version of PyTorch's source accepts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from builder.compile import compilers
from builder.compile.compilers import Compilers
from builder.compile.pytorch_parts import library_wheels
from builder.compile.user_torch import nearest_release
from builder.context import Context
from builder.machine.host import host_glibc, own_platform
from builder.machine.python import Python
from builder.matrix import rules, versions
from builder.matrix.request import as_words
from builder.matrix.resolve import resolve
from builder.matrix.rows import TorchBuild
from builder.matrix.stack import NONE, Request, Stack
from builder.sources.metadata import name_of
from builder.sources.packages import TORCH, section
from builder.util.errors import EnvbuildError

_HEADERS = (*compilers.COMPILER_HEADERS, *compilers.LIBRARY_HEADERS, "cufft.h")


def version_of_ref(ref: str) -> str | None:
    """ "1.7.0" for v1.7.0 or v1.7.0-rc1, and "2.6" for release/2.6."""
    found = re.fullmatch(r"(?:v|release/)?(\d+\.\d+(?:\.\d+)?)(?:-?rc\d+)?", ref)
    return found[1] if found else None


@dataclass(frozen=True)
class TorchSupport:
    """What a version of the source builds with, going by the nearest official release."""

    version: str
    context: Context

    @property
    def release(self) -> str:
        return nearest_release(self.context.matrix, self.version)

    @property
    def builds(self) -> list[TorchBuild]:
        return self.context.matrix.torch_builds_of(self.release)

    def python(self, minor: str) -> bool:
        return minor in self.builds[-1].pythons

    def gcc(self, gcc: str, cuda: str | None) -> bool:
        matrix, oldest = self.context.matrix, self.builds[-1].gcc_min_source
        if oldest and versions.older(matrix.installed_gcc(gcc) or gcc, oldest):
            return False
        # With no nvcc to say so, a GCC newer than those of the release's own time is a risk.
        return not rules.gcc_against_cuda(matrix, gcc, cuda or self.builds[-1].cuda)

    def cudas(self) -> list[str]:
        return [build.cuda for build in self.builds]

    def cuda(self, cuda: str) -> bool:
        limits = section(TORCH)["cuda_by_version"].mapping().items()
        return versions.major(cuda) in map(versions.major, self.cudas()) and all(
            versions.within(cuda, toolkits.text())
            for releases, toolkits in limits
            if versions.within(self.release, releases)
        )

    def libraries(self, cuda: str, env: Mapping[str, str]) -> dict[str, str]:
        """Those of the official build whose CUDA is nearest."""
        build = min(self.builds, key=lambda each: versions.distance(each.cuda, cuda))
        return library_wheels(build, cuda, env)

    def stack(self, asked: Request, for_this_machine: bool) -> Stack:
        """A whole stack with no torch in it."""
        context = self.context
        request = replace(
            asked,
            torch=self.release,
            gpu=context.request().gpu or (context.hardware.gpu if for_this_machine else ()),
            glibc=host_glibc() if for_this_machine else None,
            nsys=NONE,
            ncu=NONE,
        )
        resolution = resolve(
            replace(request, platform=request.platform or own_platform()), context.matrix
        )
        if resolution.stack is None:
            raise resolution.error(self._command)
        stack, gcc = resolution.stack, resolution.stack.gcc
        if not self.cuda(stack.cuda_minor):
            raise EnvbuildError(
                f"PyTorch {self.version} does not compile with CUDA {stack.cuda_minor}.",
                f"Take its own:  {self._command(Request(cuda=self.cudas()[-1]))}",
            )
        if not asked.gcc and not self.gcc(gcc, stack.cuda):
            oldest = self.builds[-1].gcc_min_source
            gcc = rules.choose_gcc(context.matrix, stack.cuda, self.release, oldest=oldest) or gcc
        return replace(
            stack, gcc=gcc, torch=None, torch_cuda=None, torchvision=None, torchaudio=None
        )

    def compilers(self, asked: Request, python: Python | None, cpu_only: bool) -> Compilers:
        """With no `python`, the cache supplies one."""
        minors = [versions.minor(asked.cuda)] if asked.cuda else self.cudas()
        # Where no wheel brings cuDNN, the toolkit must have it.
        wanted = {
            minor: _HEADERS if self.libraries(minor, {}) else (*_HEADERS, "cudnn.h")
            for minor in minors
        }
        toolkit = None if cpu_only else compilers.own_toolkit(wanted)
        asked = replace(asked, cuda=toolkit.version if toolkit else asked.cuda)
        stack = self.stack(replace(asked, python=python.minor if python else asked.python), True)
        matrix, oldest = self.context.matrix, self.builds[-1].gcc_min_source

        def suits(gcc: str) -> bool:
            if asked.gcc:
                return versions.matches(gcc, asked.gcc) and self.gcc(gcc, stack.cuda)
            return bool(rules.choose_gcc(matrix, stack.cuda, self.release, [gcc], oldest))

        gcc = compilers.own_gcc(suits)
        if versions.older(self.release, section(TORCH)["first_with_any_kernel_headers"].text()):
            gcc = None  # the cache's has a sysroot, with old headers
        layers = {"gcc"} if gcc is None else set()
        layers |= set() if toolkit or cpu_only else {"nvcc", "cuda-libraries"}
        layers |= set() if python and python.has_headers else {"python"}
        wheels = (
            () if cpu_only else tuple(map(name_of, self.libraries(stack.cuda_minor, {}).values()))
        )
        return Compilers(stack, frozenset(layers), toolkit, gcc, wheels)

    def require_toolchain(self, stack: Stack, label: str, cpu_only: bool) -> None:
        if not self.python(versions.minor(stack.python)):
            part = f"Python {stack.python}"
        elif not cpu_only and not self.cuda(stack.cuda_minor):
            part = f"CUDA {stack.cuda_minor}"
        elif not self.gcc(stack.gcc, stack.cuda):
            part = f"GCC {stack.gcc}"
        else:
            return
        raise EnvbuildError(
            f"PyTorch {self.version} cannot be built with the {part} of {label}.",
            "Name a directory or a tag that does not exist yet, and a fitting toolchain is made.",
        )

    def _command(self, other: Request) -> str:
        words = as_words(Request(cuda=other.cuda, gcc=other.gcc, python=other.python))
        if other.torch and not versions.matches(self.release, other.torch):
            words += ["--ref", f"v{nearest_release(self.context.matrix, other.torch)}"]
        return self.context.invocation.again(*words, without=["--cuda", "--gcc", "--python"])
