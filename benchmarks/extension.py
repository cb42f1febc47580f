"""Times `envbuild ext` against pip.

Both sides use the torch and the compilers of a prefix, each in a venv of its own, and start with
empty caches.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks.timing import Row
from builder.context import Context
from builder.machine.access import Access
from builder.machine.python import probe_python
from builder.payload.source.jobs import usable_cores
from builder.places.place import PlaceOptions
from builder.places.prefix import Prefix

REQUIREMENT = "spatial-correlation-sampler==0.5.0"
EXTENSIONS = (
    *(REQUIREMENT, "torch-spline-conv==1.2.2", "torchsort==0.1.10"),
    # These were chosen after the tuning.
    *("chamferdist==1.0.3", "diso==0.1.4", "torch-linear-assignment==0.0.6"),
)
# diso adds doubles atomically, so pip's build fails unless sm_50 is left out.
OLDEST = {"diso==0.1.4": 60}
GPU = "8.6"


@dataclass(frozen=True)
class Bench:
    python: Path
    env: Mapping[str, str]
    folder: Path

    def pip(self, requirement: str, architectures: str = GPU, importing: str = "") -> float:
        python = self._venv()
        words = [python, "-m", "pip", "install", "--no-build-isolation", "--no-cache-dir"]
        words += [] if importing else ["--no-deps", "--no-binary", ":all:"]
        env = {"TORCH_CUDA_ARCH_LIST": architectures, "MAX_JOBS": str(usable_cores())}
        seconds = self._timed([*words, requirement], FORCE_CUDA="1", **env)
        # envbuild's time holds its proof, which for a download is most of it.
        if importing:
            seconds += self._timed([python, "-c", f"import torch, {importing}"])
        return seconds

    def ext(self, *words: str) -> float:
        command = [sys.executable, "-m", "builder", "ext", *words, "--gpu", GPU]
        return self._timed([*command, "--interpreter", self._venv()])

    def forget(self) -> None:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)

    def _venv(self) -> str:
        folder = tempfile.mkdtemp(dir=self.folder)
        options = ["--system-site-packages", "--without-pip"]
        subprocess.run([self.python, "-m", "venv", *options, folder], check=True)
        return f"{folder}/bin/python"

    def _timed(self, command: list[str], **variables: str) -> float:
        started = time.perf_counter()
        subprocess.run(command, env={**self.env, **variables}, stdout=sys.stderr, check=True)
        return time.perf_counter() - started


def _bench(prefix: Path, folder: Path | None = None) -> Bench:
    folder = folder or Path(tempfile.mkdtemp(dir=prefix.parent))
    env = Prefix(PlaceOptions(prefix=prefix), Context()).env
    env.pop("MAX_JOBS", None)
    env["ENVBUILD_CACHE"] = f"{folder}/cache"
    return Bench(prefix / "current/python/bin/python", env, folder)


def _every_architecture(bench: Bench) -> list[int]:
    torch = probe_python(bench.python, access=Access(dict(bench.env))).torch
    assert torch, "the prefix has no torch"
    return [int(name[3:]) for name in torch.arch_list if name[3:].isdigit()]


def six(prefix: Path) -> Iterator[Row]:
    bench, times = _bench(prefix), []
    numbers = _every_architecture(bench)
    for requirement in EXTENSIONS:
        oldest = OLDEST.get(requirement, 0)
        architectures = ";".join(f"{n // 10}.{n % 10}" for n in numbers if n >= oldest)
        bench.forget()
        ours = bench.ext(requirement, "--from-source", "--no-deps")
        every, one = bench.pip(requirement, architectures), bench.pip(requirement)
        print(
            f"{requirement}: {ours:.1f} s, pip {every:.1f} s, for one GPU {one:.1f} s", flush=True
        )
        times.append((ours, every, one))
    ours, every, one = map(geometric_mean, zip(*times, strict=True))
    yield Row("six extensions, against pip as users run it", ours, every, "s", 0.35)
    yield Row("the same, against pip told the one GPU", ours, one, "s", 0.6)
    again = bench.ext(EXTENSIONS[-1], "--from-source", "--no-deps")
    yield Row("the last of them from the wheel cache", again, times[-1][1], "s", 0.05)
    pip = bench.pip("xformers==0.0.29.post3", importing="xformers")
    yield Row("`ext xformers`, which compiles nothing", bench.ext("xformers"), pip, "s", 2)


def for_each_python(prefixes: Sequence[Path]) -> Iterator[Row]:
    folder = Path(tempfile.mkdtemp(dir=prefixes[0].parent))
    benches = [_bench(prefix, folder) for prefix in prefixes]
    ours = [bench.ext(REQUIREMENT) for bench in benches]
    pip = [bench.pip(REQUIREMENT) for bench in benches]
    print(*(f"{a:.1f} s, pip {b:.1f} s" for a, b in zip(ours, pip, strict=True)), sep="\n")
    yield Row("one extension for three Pythons", sum(ours), sum(pip), "s", 0.4)
