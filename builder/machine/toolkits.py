"""Every CUDA toolkit and every GCC on a machine."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from builder.machine.access import LOCAL, Access

_HOME_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CONDA_PREFIX")
_TOOLKIT_PLACES = (
    ("/usr/local", "cuda*/bin/nvcc"),
    ("/opt", "cuda*/bin/nvcc"),
    ("/opt/nvidia/hpc_sdk", "Linux_*/*/cuda/[0-9]*/bin/nvcc"),
    ("/usr/bin", "nvcc"),
)
_RUNTIME_FOLDERS = ("lib64", "lib", "lib/*-linux-gnu")
_NVCC_VERSION = re.compile(r"release (\d+\.\d+), V(\d+(?:\.\d+)+)")
_GXX_PATTERNS = ("g++", "g++-[0-9]*", "*-conda*-g++")
_GXX_PLACES = (
    ("/opt/rh", "*toolset-*/root/usr/bin/g++"),
    ("/usr/bin", "g++"),
    ("/usr/bin", "g++-[0-9]*"),
)


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    home: str  # what CUDA_HOME would be
    version: str | None = None  # "12.4"; None if nvcc does not run
    nvcc_version: str | None = None  # "12.4.131"
    missing: tuple[str, ...] = ()  # what a build needs under `home` and does not find
    error: str = ""

    @property
    def complete(self) -> bool:
        """Whether `home` serves as CUDA_HOME."""
        return self.version is not None and not self.missing


@dataclass(frozen=True)
class Compiler:
    path: str
    family: str | None = None  # "gcc" or "clang"; None if it does not run or is neither
    version: str | None = None  # "11.4.0"
    compiles_cxx: bool = True  # False for a gcc installed without its g++
    error: str = ""

    @property
    def major(self) -> str | None:
        return self.version.partition(".")[0] if self.version else None


@dataclass(frozen=True)
class GccPair:
    gcc: str
    gxx: str
    version: str  # "11.4.0", the same for both


def find_toolkits(access: Access = LOCAL) -> tuple[Toolkit, ...]:
    """Every nvcc: CUDA_HOME's first, then those on PATH, then those in the usual places."""
    homes = [access.env.get(variable, "").rstrip("/") for variable in _HOME_VARIABLES]
    in_homes = [f"{home}/bin/nvcc" if home else "" for home in homes]
    paths = [*in_homes[:2], *access.which_all("nvcc"), *in_homes[2:], access.env.get("CUDACXX", "")]
    for folder, pattern in _TOOLKIT_PLACES:
        paths += access.glob(folder, pattern)
    if user_home := access.env.get("HOME"):
        paths += access.glob(user_home, "cuda*/bin/nvcc")
    programs = [path for path in paths if path and access.is_program(path)]
    # One nvcc has many names. Keep each whose home differs, since only some homes are complete.
    homes_seen: dict[str, str] = {}
    for nvcc in programs:
        homes_seen.setdefault(access.real_path(home_of(nvcc)), nvcc)
    return tuple(probe_toolkit(nvcc, access) for nvcc in homes_seen.values())


def home_of(nvcc: str) -> str:
    """The CUDA_HOME that torch derives from an nvcc on PATH. It follows no link."""
    return str(PurePosixPath(nvcc).parent.parent)


def probe_toolkit(nvcc: str, access: Access = LOCAL) -> Toolkit:
    home = home_of(nvcc)
    output = access.run([nvcc, "--version"])
    found = _NVCC_VERSION.search(output.stdout)
    if not found:
        return Toolkit(nvcc, home, error=output.complaint)
    return Toolkit(nvcc, home, found[1], found[2], _missing_parts(home, access))


def _missing_parts(home: str, access: Access) -> tuple[str, ...]:
    missing = []
    if not access.exists(f"{home}/include/cuda_runtime.h"):
        missing.append("include/cuda_runtime.h")
    if not any(access.glob(home, f"{folder}/libcudart.so") for folder in _RUNTIME_FOLDERS):
        missing.append("lib64/libcudart.so")
    return tuple(missing)


def probe_compiler(command: str, access: Access = LOCAL) -> Compiler | None:
    """What a name, a path or a value of CC such as "ccache gcc" runs. None if it is not there."""
    words = [command]
    if not access.which(command):
        with suppress(ValueError):
            words = shlex.split(command) or words
    path = access.which(words[0])
    if not path:
        return None
    shown = shlex.join([path, *words[1:]]) if words[1:] else path
    # The predefined macros are the same in every language, and are what nvcc's own check reads.
    output = access.run([path, *words[1:], "-dM", "-E", "-x", "c++", "/dev/null"])
    compiles_cxx = output.ok
    if not compiles_cxx:
        output = access.run([path, *words[1:], "-dM", "-E", "-x", "c", "/dev/null"])
    family, version = parse_macros(output.stdout)
    return Compiler(shown, family, version, compiles_cxx, "" if output.ok else output.complaint)


def parse_macros(text: str) -> tuple[str | None, str | None]:
    """A compiler's family and version, from the output of `-dM -E`."""
    macros = dict(re.findall(r"^#define (\w+) (\d{1,4})$", text, re.M))
    for family, names in (
        ("clang", ("__clang_major__", "__clang_minor__", "__clang_patchlevel__")),
        ("gcc", ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")),
    ):
        if names[0] in macros:
            return family, ".".join(macros.get(name, "0") for name in names)
    return None, None


def find_gcc_pairs(access: Access = LOCAL) -> tuple[GccPair, ...]:
    """Every working gcc that has the g++ of the same version beside it, in PATH's order."""
    places = [(folder, name) for folder in access.folders("PATH") for name in _GXX_PATTERNS]
    paths = [path for place in (*places, *_GXX_PLACES) for path in access.glob(*place)]
    pairs = []
    for gxx in access.distinct([access.which(access.env.get("CXX") or "g++") or "g++", *paths]):
        before, found, after = gxx.rpartition("g++")
        gcc = f"{before}gcc{after}"
        if not (found and access.is_program(gcc)):
            continue
        c, cxx = probe_compiler(gcc, access), probe_compiler(gxx, access)
        works = c and cxx and c.compiles_cxx and c.family == "gcc" and c.version == cxx.version
        if works and c and c.version:
            pairs.append(GccPair(gcc, gxx, c.version))
    return tuple(pairs)
