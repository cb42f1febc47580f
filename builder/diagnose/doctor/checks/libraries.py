"""Shared libraries: libstdc++, and the CUDA runtime as bitsandbytes looks for it."""

import re
import shlex
from pathlib import PurePosixPath

from builder.diagnose.doctor import facts, remedies
from builder.diagnose.doctor.checks import Results
from builder.diagnose.doctor.limits import load_limits
from builder.diagnose.finding import Finding
from builder.machine.survey import Machine
from builder.matrix import versions
from builder.matrix.table import Matrix


def _glibcxx(path: str | None) -> int | None:
    """libstdc++.so.6.0.N holds the symbols up to GLIBCXX_3.4.N."""
    found = re.search(r"\.so\.6\.0\.(\d{1,3})$", path or "")
    return int(found[1]) if found else None


def libstdcxx_is_new_enough(machine: Machine, matrix: Matrix) -> Results:
    libraries, cxx = machine.libraries, machine.build.cxx
    loaded, own = _glibcxx(libraries.libstdcxx), _glibcxx(libraries.environment_libstdcxx)
    if loaded is None or machine.python is None:
        return
    start = f"Python loads {libraries.libstdcxx}, which ends at GLIBCXX_3.4.{loaded}"
    if own and own > loaded:
        folder = shlex.quote(str(PurePosixPath(libraries.environment_libstdcxx or "").parent))
        yield Finding(
            cause="libstdcxx-too-old",
            severity="warning",
            message=f"{start}, in place of the environment's own, which has 3.4.{own}.",
            fix=(f'export LD_LIBRARY_PATH={folder}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"',),
        )
        return
    # Red Hat's toolsets link what is new statically.
    if not (cxx and cxx.family == "gcc" and machine.python.torch) or "/opt/rh/" in cxx.path:
        return
    symbols = load_limits().glibcxx_since_gcc.items()
    reached = [(n, gcc) for gcc, n in symbols if not versions.older(cxx.version or "0", gcc)]
    needed, since = max(reached, default=(0, ""))
    if needed > loaded:
        prefix = machine.python.prefix
        upgrade = ["conda", "install", "-p", prefix, "-c", "conda-forge", f"libstdcxx-ng>={since}"]
        yield Finding(
            cause="libstdcxx-too-old",
            severity="warning",
            message=f"{start}. What GCC {cxx.version} builds can need 3.4.{needed}, and then "
            "fails on import.",
            advice="" if own else "Put that GCC's own lib64 folder first on LD_LIBRARY_PATH.",
            fix=(shlex.join(upgrade),) if own else (),
        )


def bitsandbytes_finds_cuda(machine: Machine, matrix: Matrix) -> Results:
    version, torch = facts.installed(machine, "bitsandbytes"), facts.cuda_torch(machine)
    if not (version and torch and torch.cuda):
        return
    limits, builds = load_limits(), machine.libraries.bitsandbytes_builds
    any_minor = not versions.older(version, limits.bitsandbytes_any_minor)
    fix, advice = remedies.pip(machine, "install", "--upgrade", "--no-deps", "bitsandbytes"), ""
    if versions.older(version, limits.bitsandbytes_follows_torch):
        fault = _fault_in_search(machine, torch.cuda)
        advice = f"From {limits.bitsandbytes_follows_torch} on, it goes by torch's CUDA."
    elif override := machine.env.get("BNB_CUDA_VERSION"):
        fault = _lacks_binary(builds, override, f"BNB_CUDA_VERSION={override}")
        fix = "unset BNB_CUDA_VERSION"
    elif any_minor and any(build[:-1] == versions.major(torch.cuda) for build in builds):
        return
    else:
        fault = _lacks_binary(builds, torch.cuda, f"torch's CUDA {torch.cuda}")
    if fault:
        yield Finding(
            cause="cuda-library-missing",
            severity="warning",
            message=f"bitsandbytes {version} {fault}",
            advice=advice,
            fix=(fix,),
        )


def _lacks_binary(builds: tuple[str, ...], cuda: str, asked: str) -> str | None:
    if not builds or cuda.replace(".", "") in builds:
        return None
    return f"has no binary for {asked}: it has {', '.join(builds)}."


def _fault_in_search(machine: Machine, cuda: str) -> str | None:
    """For a release that takes the binary of whichever libcudart it finds."""
    if not (found := machine.libraries.bitsandbytes_cudart):
        return (
            "looks for libcudart.so in CONDA_PREFIX/lib, LD_LIBRARY_PATH and "
            "/usr/local/cuda/lib64, and none of them has it."
        )
    number = found[0].partition("libcudart.so.")[2]
    if number and versions.major(number) != versions.major(cuda):
        return f"finds {found[0]}, but torch is built for CUDA {cuda}."
    # Every CUDA 11 has a libcudart.so.11.0, so only a whole number tells the minor version.
    runtime = versions.minor(number) if len(versions.key(number)) > 2 else cuda
    return _lacks_binary(machine.libraries.bitsandbytes_builds, runtime, found[0])
