"""The processor: software of another platform, a Jetson, and pages of 64 KiB."""

from builder.diagnose.doctor import facts
from builder.diagnose.doctor.checks import Results
from builder.diagnose.finding import Finding
from builder.machine.survey import Machine
from builder.matrix import arm, gpus
from builder.matrix.platform import platform_named
from builder.matrix.table import Matrix

_USUAL_PAGE_BYTES = 4096


def software_is_native(machine: Machine, matrix: Matrix) -> Results:
    own, image = platform_named(machine.host.machine), machine.image
    built_for = (image and image.platform) or facts.platform(machine)
    if own and built_for != own.container and (machine.gpus or not image):
        command = "image" if image else "install ./toolchain"
        yield Finding(
            cause=arm.CAUSE,
            message=f"{image.name if image else 'This Python'} is for {built_for}, and this "
            f"machine is {own.container}. Under emulation it is slow, and cannot use a GPU.",
            fix=(f"envbuild {command} --platform {own.container}",),
        )


def gpus_are_served(machine: Machine, matrix: Matrix) -> Results:
    for name in dict.fromkeys(gpu.name for gpu in machine.gpus):
        if refused := gpus.refusal(matrix, name):
            yield Finding(cause=refused.cause, severity="warning", message=refused.message)


def page_size(machine: Machine, matrix: Matrix) -> Results:
    if (size := machine.host.page_bytes or 0) > _USUAL_PAGE_BYTES:
        yield Finding(
            cause="page-size",
            severity="note",
            message=f"This kernel has pages of {size >> 10} KiB. A program with a jemalloc that "
            'was built for smaller ones stops with "Unsupported system page size".',
            advice="Upgrade such a package, or build it on this machine.",
        )
