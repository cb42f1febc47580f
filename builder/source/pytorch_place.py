"""Where PyTorch is built: in a toolchain, for the user's Python, or for one from the cache."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from builder.errors import EnvbuildError, InputError
from builder.machine.python import Python
from builder.machine.system import host_glibc
from builder.matrix import versions
from builder.matrix.stack import Request
from builder.source.extension import Destination
from builder.source.job import Place
from builder.source.local import require_writable
from builder.source.options import BuildOptions
from builder.source.origin import Checkout
from builder.source.pipeline import Delivery
from builder.source.places import OwnPython, open_toolchain, probe_own
from builder.source.pytorch_stack import Accepted
from builder.source.sizing import Architectures, choose_architectures
from builder.targets.host import require_linux

DEFAULT_WHEEL_DIR = Path("wheels")


@dataclass(frozen=True)
class TorchOrder:
    source: Checkout | None
    ref: str
    asked: Request  # CUDA, GCC and Python, where the user names them
    options: BuildOptions
    ssh: bool = False
    cpu_only: bool = False
    device_asserts: bool = False


def toolchain_exists(where: Destination) -> bool:
    if where.prefix:
        return (where.prefix / "current").exists()
    from builder.targets.engine import check_reference, find_engine

    return find_engine().inspect(check_reference(str(where.image))) is not None


def in_toolchain(where: Destination, accepted: Accepted, order: TorchOrder) -> Place:
    from builder.source.layer import open_image

    bench = accepted.bench
    place = (
        open_toolchain(where.prefix, bench, with_torch=False)
        if where.prefix
        else open_image(str(where.image), where.tag, bench, with_torch=False)
    )
    for part in ("cuda", "gcc", "python"):
        asked, there = getattr(order.asked, part), getattr(place.stack, part)
        if asked and not versions.matches(there, asked) and not versions.matches(asked, there):
            raise InputError(
                f"{place.label} has {part} {there}, not {asked}.",
                f"Leave --{part} out, or name a directory or a tag that does not exist yet.",
            )
    accepted.require_toolchain(place.stack, place.label, order.cpu_only)
    entries = choose_architectures(bench, place.cuda, accepted.release, None, place.architectures)
    return replace(place, architectures=entries)


def on_this_machine(
    where: Destination, delivery: Delivery, accepted: Accepted, order: TorchOrder
) -> tuple[Place, Delivery]:
    require_linux()
    bench = accepted.bench
    python = _usable_python(where, accepted, order.asked)
    only_a_wheel = not where.interpreter and (delivery.wheel_dir or python is None)
    if only_a_wheel or (python and python.kind == "system" and not where.interpreter):
        delivery = replace(
            delivery, install=False, wheel_dir=delivery.wheel_dir or DEFAULT_WHEEL_DIR
        )
    if python and delivery.install and not delivery.dry_run:
        require_writable(python, bench)
    chosen = accepted.compilers(order.asked, python, order.cpu_only)
    if python is None:
        program = str(chosen.tools(bench).parent / "python/bin/python")
        python = Python(program, chosen.stack.python)
        if not delivery.dry_run:
            chosen.provide(bench)
            python = probe_own(program)
    cuda = chosen.stack.cuda_minor
    place = OwnPython(
        bench=bench,
        python=python,
        label=python.prefix,
        cuda=cuda,
        glibc=host_glibc() or chosen.stack.glibc,
        architectures=(
            Architectures((), "")
            if order.cpu_only
            else choose_architectures(bench, cuda, accepted.release, cuda)
        ),
        plain=dict(os.environ),
        compilers=chosen,
        builds_torch=True,
    )
    return place, delivery


def _usable_python(where: Destination, accepted: Accepted, asked: Request) -> Python | None:
    """The user's Python, if this PyTorch can be built for it."""
    try:
        python = probe_own(where.interpreter)
    except EnvbuildError:
        if where.interpreter:
            raise
        return None
    if accepted.python(python.minor) and versions.matches(python.minor, asked.python):
        return python
    if where.interpreter:
        again = accepted.bench.invocation.again(
            "--prefix", "./torch-env", without=["--interpreter"]
        )
        raise EnvbuildError(
            f"PyTorch {accepted.version} cannot be built for Python {python.minor}: "
            f"it takes {asked.python or ', '.join(accepted.builds[-1].pythons)}.",
            f"Build it in a toolchain of its own:  {again}",
        )
    return None
