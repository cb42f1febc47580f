"""The layers of a toolchain, in the order of a lock and of a build: least often changed first.

Each is solved on its own and installed by one recipe. components.yaml names the packages in it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    name: str
    title: str = ""  # of its step, with fields of the stack in braces
    recipe: tuple[str, ...] = ()  # none for a layer that not every toolchain keeps
    # The fields of the stack and the inputs of the lock that choose its files. None for the
    # layers that are solved together with Python's packages.
    chosen_by: tuple[str, ...] | None = None
    # The steps that must end first. A stack may lack any, so this names them all.
    after: tuple[str, ...] = ("tools",)
    shared_step: str = ""  # where several layers are installed by one
    wheels: bool = False
    aside: bool = False  # no other layer needs it, so it is downloaded last
    piecemeal: bool = False  # its files may be installed in batches, as they arrive
    compiled_against: bool = False  # an extension must be built again when it changes

    @property
    def step(self) -> str:
        return self.shared_step or self.name


INSTALLER = "installer"
BUILD_WHEELS = "build"  # what the setup.py of each source needs
RDMA = "rdma"  # only an image installs it, since a prefix uses the host's
LINKS = "links"  # it has no files of its own
_CUDA = ("cuda", "glibc", "matrix")
PYTHON_LAYERS = ("python", "torch", "python-tools", "conda")


def _aside(name: str, step: str, chosen_by: tuple[str, ...]) -> Layer:
    return Layer(name, step.title(), (f"{step}.sh",), chosen_by, shared_step=step, aside=True)


LAYERS = (
    Layer(INSTALLER, chosen_by=()),
    Layer("tools", "Build tools", ("tools.sh",), ("glibc",), after=()),
    Layer("gcc", "GCC {gcc}", ("gcc.sh",), ("gcc", "glibc"), aside=True, compiled_against=True),
    Layer("nvcc", "CUDA {cuda}", ("cuda.sh",), _CUDA, compiled_against=True),
    _aside("nsys", "profilers", ("nsys", "glibc", "matrix")),
    _aside("ncu", "profilers", ("ncu", "glibc", "matrix")),
    _aside("cuda-gdb", "debuggers", _CUDA),
    _aside("compute-sanitizer", "debuggers", _CUDA),
    Layer(
        "cuda-libraries",
        "CUDA libraries",
        ("cuda.sh",),
        (*_CUDA, "torch", "torch_cuda", "full_toolkit"),
        after=("tools", "nvcc"),
        compiled_against=True,
    ),
    Layer(
        "python",
        "Python {python}",
        ("python.sh", "python"),
        ("python", "glibc", "conda"),
        after=(),
        compiled_against=True,
    ),
    Layer(
        "torch",
        "torch {torch}",
        ("wheels.sh", "torch"),
        after=("tools", "python"),
        wheels=True,
        piecemeal=True,
        compiled_against=True,
    ),
    Layer(
        LINKS,
        "Links to the CUDA libraries",
        ("link-libraries.sh",),
        after=("nvcc", "cuda-libraries", "torch"),
    ),
    Layer(
        "python-tools",
        "Python tools",
        ("wheels.sh", "python-tools"),
        after=("tools", "python", "torch"),
        wheels=True,
    ),
    Layer(
        "conda", "Your conda packages", ("python.sh", "conda"), after=(LINKS, *PYTHON_LAYERS[:3])
    ),
    Layer(
        "pip",
        "Your pip packages",
        ("wheels.sh", "pip"),
        after=("tools", LINKS, *PYTHON_LAYERS, "bytecode"),
        wheels=True,
    ),
    Layer(BUILD_WHEELS),
    Layer(RDMA, chosen_by=("glibc",)),
)
BY_NAME = {layer.name: layer for layer in LAYERS}
WHEEL_LAYERS = tuple(layer.name for layer in LAYERS if layer.wheels)
