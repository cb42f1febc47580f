"""A folder of links and small scripts through which a build sees the compilers.

What is linked through it depends on the environment that will import it, not on the toolchain.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Mapping, Sequence

from ..events import Failure
from .cuda_home import make_cuda_home
from .runtime import Runtime
from .shell import HERE, is_borrowed, output, prepend, write_if_changed

CXX_RUNTIME = "ENVBUILD_CXX_RUNTIME"  # the oldest libstdc++ that the result is to load with
_SYSTEM_LIBRARIES = re.compile(r"(/usr)?/lib(64|/[\w-]+-linux-gnu)?")


def is_system_folder(folder: Path) -> bool:
    return bool(_SYSTEM_LIBRARIES.fullmatch(str(folder)))


def required(variable: str) -> str:
    if not os.environ.get(variable):
        raise Failure("not-entered", variable=variable)
    return os.environ[variable]


def compiler_variables(view: Path) -> dict[str, str]:
    gcc, gxx = view / "bin/gcc", view / "bin/g++"
    return {
        "CC": str(gcc),
        "CXX": str(gxx),
        "CUDAHOSTCXX": str(gxx),
        "NVCC_CCBIN": str(gxx),
        # Python's own link command carries the run paths of the machine that built it.
        "LDSHARED": f"{gcc} -shared",
        "LDCXXSHARED": f"{gxx} -shared",
        "PATH": prepend("PATH", view / "bin"),
    }


def variables(view: Path) -> dict[str, str]:
    cuda = view / "cuda"
    return {
        **dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), str(cuda)),
        **dict.fromkeys(("CUDACXX", "PYTORCH_NVCC"), str(cuda / "bin/nvcc")),
        **compiler_variables(view),
        "ENVBUILD_VIEW": "1",  # its compilers mend old code, so a toolchain's ninja need not
        "PATH": prepend("PATH", view / "bin", cuda / "bin"),
    }


def make_view(
    view: Path,
    runtime: Runtime,
    borrowed: Path | None,
    settings: Mapping[str, object],
    with_cuda: bool = True,
    more_link_flags: Sequence[str] = (),
) -> None:
    """`settings` are further ones for compiler.py. Nothing may come to depend on `borrowed`."""
    if re.search(r"[\s'\"$:;,]", str(view)):
        raise Failure("bad-cache-path", path=view)
    gcc, gxx = (shutil.which(required(name)) or required(name) for name in ("CC", "CXX"))
    tools = {"gcc": gcc, "cc": gcc, "g++": gxx, "c++": gxx}
    scripts = {name: view / "bin" / name for name in tools}
    link_flags = _cxx_runtime_flags(view, gxx, _cxx_runtime(runtime, borrowed))
    link_flags += _without_own_run_path(view, gxx) + list(more_link_flags)
    if with_cuda:
        make_cuda_home(view / "cuda", Path(required("CUDA_HOME")), runtime)
        tools["nvcc"], scripts["nvcc"] = str(view / "cuda/libexec/nvcc"), view / "cuda/bin/nvcc"
        link_flags.append(f"-L{view}/cuda/lib64/stubs")
    everything = {
        "tools": tools,
        "shims": str(view / "bin"),
        "ccache": shutil.which("ccache"),
        "torch": runtime.torch and str(runtime.torch),
        "cxx11_abi": runtime.cxx11_abi,
        "compile_flags": _python_header_flags(view),
        "link_flags": link_flags,
        "run_paths": {
            name: str(path.parent)
            for name, path in runtime.cuda_libraries().items()
            if not is_borrowed(path, borrowed) and not is_system_folder(path.parent)
        },
        **settings,
    }
    write_if_changed(view / "settings.json", json.dumps(everything, indent=1))
    for file in (HERE / "compiler.py", *(HERE / "compat").rglob("*.*")):
        if file.suffix != ".pyc":
            write_if_changed(view / file.relative_to(HERE), file.read_text("utf-8"))
    for name, script in scripts.items():
        words = [
            sys.executable,
            "-IS",
            str(view / "compiler.py"),
            str(view / "settings.json"),
            name,
        ]
        _write_launcher(script, words)


def _write_launcher(script: Path, words: Sequence[str]) -> None:
    command = " ".join(map(shlex.quote, words))
    write_if_changed(script, f'#!/bin/sh\nexec {command} "$@"\n', 0o755)


def make_pruner(view: Path) -> dict[str, object]:
    """The settings for compiler.py that put prune/ between ccache and the compilers."""
    _write_launcher(view / "pruning", [sys.executable, "-ISB", str(HERE / "prune")])
    code = "".join(file.read_text("utf-8") for file in sorted(HERE.glob("prune/*.py")))
    write_if_changed(view / "pruning.txt", code)
    return {"pruner": str(view / "pruning")}


def oldest_architecture() -> int:
    text = output(Path(required("CUDA_HOME")) / "bin/nvcc", "--help")
    allowed = text[text.find("--gpu-code (") :].partition("Allowed values")[2]
    return min(map(int, re.findall(r"'sm_(\d+)'", allowed)), default=0)


def builds_specific_targets(runtime: Runtime) -> bool:
    """Whether both nvcc and torch's extension builder know 9.0a."""
    builder = Path(str(runtime.torch), "utils/cpp_extension.py").read_text("utf-8")
    nvcc_help = output(Path(required("CUDA_HOME")) / "bin/nvcc", "--help")
    return "9.0a" in builder and "sm_90a" in nvcc_help


def _python_header_flags(view: Path) -> list[str]:
    """What Python.h takes from beside its own folder, which a GCC with a sysroot cannot see."""
    headers = Path(sysconfig.get_path("include"))
    triple = sysconfig.get_config_var("MULTIARCH")
    names = [f"{triple}/{headers.name}"] if triple else []  # Debian's pyconfig.h
    names += ["crypt.h"] if sys.version_info < (3, 9) else []
    names = [name for name in names if (headers.parent / name).exists()]
    for name in names:
        link = view / "include" / name
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(headers.parent / name)
    return [f"-I{view}/include"] if names else []


def _cxx_runtime(runtime: Runtime, borrowed: Path | None) -> Path | None:
    """A borrowed Python will not be the one to import the result, so its libstdc++ is no guide."""
    if os.environ.get(CXX_RUNTIME):
        return Path(os.environ[CXX_RUNTIME])
    if runtime.cxx_library and not is_borrowed(runtime.cxx_library, borrowed):
        return runtime.cxx_library
    patterns = ("lib/*-linux-gnu/libstdc++.so.6", "lib64/libstdc++.so.6")
    return next((path.resolve() for each in patterns for path in Path("/usr").glob(each)), None)


def _cxx_runtime_flags(view: Path, gxx: str, loaded: Path | None) -> list[str]:
    """Link to the libstdc++ that will be loaded, and copy in whatever newer code it lacks."""
    shared, static = (Path(output(gxx, f"-print-file-name=libstdc++.{end}")) for end in ("so", "a"))
    if loaded is None or shared.resolve() == loaded or not static.is_absolute():
        return []
    write_if_changed(view / "runtime/libstdc++.so", f'INPUT("{loaded}" "{static}")\n')
    # The machine's libstdc++ may ask more of glibc than the compiler's sysroot has.
    flags = [f"-L{view}/runtime", "-Wl,--allow-shlib-undefined"]
    return flags if is_system_folder(loaded.parent) else [*flags, f"-Wl,-rpath,{loaded.parent}"]


def _without_own_run_path(view: Path, gxx: str) -> list[str]:
    """conda's GCC writes its own lib folder into all that it links, through its specs."""
    folder = Path(output(gxx, "-print-file-name=specs")).parent
    files = [folder / name for name in ("specs", "conda.specs") if folder.is_absolute()]
    specs = "\n\n".join(os.fsdecode(path.read_bytes()) for path in files if path.is_file())
    if "-rpath " not in specs:
        return []
    sections = [part.strip() for part in re.split(r"\n\s*\n", specs)]
    names = {section.split(":")[0] for section in sections if "-rpath " in section}
    kept = "\n\n".join(section for section in sections if section.split(":")[0] in names)
    write_if_changed(view / "link.specs", kept.replace("-rpath ", "-rpath-link ") + "\n\n")
    return [f"-specs={view}/link.specs"]
