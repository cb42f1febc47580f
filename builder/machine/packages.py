"""The packages that often break beside torch, tried for real in the user's Python."""

import re
from dataclasses import dataclass, replace

from builder.machine.access import Access
from builder.machine.python import Python, probe_python

APEX_EXTENSIONS = ("amp_C", "fused_layer_norm_cuda", "apex_C")

# Only these reach a report: the names of a user's other packages may be private.
_REPORTED = re.compile(
    r"torch(vision|audio)?|apex|bitsandbytes|numpy|pillow|protobuf|tensorboardx?|triton|nvtx"
    r"|pip|setuptools|wheel|ninja|packaging|nvidia-(cu|nccl|nv).*"
)
_LOAD_LIBSTDCXX = {"libstdc++": "import ctypes; ctypes.CDLL('libstdc++.so.6')"}
# Newer protobuf refuses tensorboard's old generated code, and dropped an argument that it passes.
_PROTOBUF = """
import pathlib, tensorboard
from google.protobuf.json_format import MessageToJson
from tensorboard.compat.proto.event_pb2 import Event
plugin = pathlib.Path(tensorboard.__file__).parent / 'plugins/hparams/hparams_plugin.py'
source = plugin.read_bytes() if plugin.exists() else b''
if b'including_default_value_fields' in source and b'always_print_fields' not in source:
    MessageToJson(Event(), including_default_value_fields=True)
"""
# What its command and torch's writer import, without the cost of starting either.
_TENSORBOARD = """
import pathlib, sys, tensorboard
default = pathlib.Path(tensorboard.__file__).with_name('default.py')
if b'import pkg_resources' in default.read_bytes():
    import pkg_resources
if 'torch' in sys.modules:
    import torch.utils.tensorboard
"""
_CUDART_NAMES = ("libcudart.so", "libcudart.so.11.0", "libcudart.so.12.0")


@dataclass(frozen=True)
class Libraries:
    libstdcxx: str | None = None  # the file that Python loads
    environment_libstdcxx: str | None = None  # the one in the environment's own lib/
    bitsandbytes_builds: tuple[str, ...] = ()  # "118", "121": the CUDAs that it has binaries for
    bitsandbytes_cudart: tuple[str, ...] = ()  # what its search for libcudart finds, in order


def probe_packages(access: Access, interpreter: str | None, has_gpu: bool) -> Python:
    python = probe_python(interpreter, import_torch=False, trials=_LOAD_LIBSTDCXX, access=access)
    if trials := _trials(python, has_gpu):
        python = probe_python(python.executable, trials=trials, access=access)
    reported = {
        name: version
        for name, version in sorted(python.distributions.items())
        if _REPORTED.fullmatch(name)
    }
    return replace(python, distributions=reported)


def _trials(python: Python, has_gpu: bool) -> dict[str, str]:
    installed, trials = python.distributions, {}
    if python.torch and "numpy" in installed:
        trials["numpy"] = "import torch; torch.zeros(1).numpy()"
    if "tensorboard" in installed:
        trials |= {"protobuf": _PROTOBUF, "tensorboard": _TENSORBOARD}
    if python.torch or "apex" in installed:
        trials["apex"] = "import apex"
        trials |= {name: f"import torch, {name}" for name in APEX_EXTENSIONS}
    # Last, since a sick driver can hang it.
    last = {"cuda": "import torch; torch.cuda.init()"}
    uses_gpu = has_gpu and python.torch and python.torch.cuda
    return trials and trials | _LOAD_LIBSTDCXX | (last if uses_gpu else {})


def probe_libraries(access: Access, python: Python | None) -> Libraries:
    if python is None:
        return Libraries()
    own = f"{python.prefix}/lib/libstdc++.so.6"
    libraries = Libraries(
        libstdcxx=next((path for path in python.libraries if "/libstdc++" in path), None),
        environment_libstdcxx=access.real_path(own) if access.exists(own) else None,
    )
    if "bitsandbytes" not in python.distributions:
        return libraries
    binaries = access.glob(python.site_packages, "bitsandbytes/libbitsandbytes_cuda*.so")
    builds = set(re.findall(r"libbitsandbytes_cuda(\d+)", " ".join(binaries)))
    return replace(
        libraries,
        bitsandbytes_builds=tuple(sorted(builds, key=int)),
        bitsandbytes_cudart=_search_cudart(access),
    )


def _search_cudart(access: Access) -> tuple[str, ...]:
    """As an old bitsandbytes does: conda, LD_LIBRARY_PATH, other variables, /usr/local."""
    conda = access.env.get("CONDA_PREFIX")
    others = [name for name, value in access.env.items() if "/" in value and name != "PATH"]
    folders = [
        *([f"{conda}/lib"] if conda else []),
        *(folder for name in ("LD_LIBRARY_PATH", *others) for folder in access.folders(name)),
        "/usr/local/cuda/lib64",
    ]
    places = dict.fromkeys(f"{folder}/{name}" for folder in folders for name in _CUDART_NAMES)
    return tuple(dict.fromkeys(access.real_path(path) for path in places if access.exists(path)))
