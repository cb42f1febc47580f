"""Times `envbuild ext` against pip.

Both sides use the torch and the compilers of a prefix, each in a venv of its own, and start with
empty caches.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import Row
from builder.context import Context
from builder.machine.access import Access
from builder.machine.python import probe_python
from builder.payload.source.jobs import usable_cores
from builder.places.place import PlaceOptions
from builder.places.prefix import Prefix

REQUIREMENT = "spatial-correlation-sampler==0.5.0"
MODULE = "spatial_correlation_sampler"
GPU = "8.6"


@dataclass(frozen=True)
class Bench:
    python: Path
    env: Mapping[str, str]
    folder: Path

    def pip(self, requirement: str, module: str, architectures: str = GPU) -> float:
        python = self._venv()
        words = [python, "-m", "pip", "install", "--no-build-isolation", "--no-cache-dir"]
        env = {"TORCH_CUDA_ARCH_LIST": architectures, "MAX_JOBS": str(usable_cores())}
        seconds = self._timed([*words, requirement], FORCE_CUDA="1", **env)
        # envbuild's time holds its proof, which for a download is most of it.
        importing = self._timed([python, "-c", f"import torch, {module}"])
        return seconds + (importing if module == "xformers" else 0)

    def ext(self, *words: str) -> float:
        command = [sys.executable, "-m", "builder", "ext", *words, "--gpu", GPU]
        return self._timed([*command, "--interpreter", self._venv()])

    def forget(self, *areas: str) -> None:
        for area in areas:
            shutil.rmtree(self.folder / "cache" / area, ignore_errors=True)

    def _venv(self) -> str:
        folder = tempfile.mkdtemp(dir=self.folder)
        options = ["--system-site-packages", "--without-pip"]
        subprocess.run([self.python, "-m", "venv", *options, folder], check=True)
        return f"{folder}/bin/python"

    def _timed(self, command: list[str], **variables: str) -> float:
        started = time.perf_counter()
        subprocess.run(command, env={**self.env, **variables}, stdout=sys.stderr, check=True)
        return time.perf_counter() - started


def _bench(prefix: Path) -> Bench:
    folder = Path(tempfile.mkdtemp(dir=prefix.parent))
    env = Prefix(PlaceOptions(prefix=prefix), Context()).env
    env.pop("MAX_JOBS", None)
    env["ENVBUILD_CACHE"] = f"{folder}/cache"
    return Bench(prefix / "current/python/bin/python", env, folder)


def small(prefix: Path) -> Iterator[Row]:
    bench = _bench(prefix)
    torch = probe_python(bench.python, access=Access(dict(bench.env))).torch
    assert torch, "the prefix has no torch"
    numbers = [name[3:] for name in torch.arch_list if name[3:].isdigit()]
    pip = bench.pip(REQUIREMENT, MODULE, ";".join(f"{n[:-1]}.{n[-1]}" for n in numbers))
    yield Row("a small extension, the first time", bench.ext(REQUIREMENT), pip, "s", 0.61)
    yield Row("the same from the wheel cache", bench.ext(REQUIREMENT), pip, "s", 0.05)
    bench.forget("wheels", "ccache")
    yield Row("the same again, with empty caches", bench.ext(REQUIREMENT), pip, "s", 0.45)
    pip = bench.pip("xformers==0.0.29.post3", "xformers")
    yield Row("`ext xformers`, which compiles nothing", bench.ext("xformers"), pip, "s", 2)


def large(prefix: Path) -> Iterator[Row]:
    bench, requirement = _bench(prefix), "torch-scatter==2.1.2"
    pip, ours = bench.pip(requirement, "torch_scatter"), bench.ext(requirement, "--from-source")
    yield Row("torch-scatter, against pip for the same GPU", ours, pip, "s", 0.65)
