"""What the user knows, and the whole stack that the resolver makes of it."""

from dataclasses import dataclass

from builder.matrix.platform import AMD64

NONE = "none"


@dataclass(frozen=True)
class Request:
    """Versions as the user typed them. None leaves the choice to the resolver.

    `torch`, `nsys` and `ncu` take NONE to leave that part out. `glibc` is the target's.
    """

    cuda: str | None = None
    gcc: str | None = None
    torch: str | None = None
    torch_cuda: str | None = None
    python: str | None = None
    apex: bool = False
    apex_ref: str | None = None
    amp: bool = False
    nsys: str | None = None
    ncu: str | None = None
    gpu: tuple[str, ...] = ()
    driver: str | None = None
    glibc: str | None = None
    as_of: str | None = None  # the date whose releases are preferred, as 2021-06-15
    platform: tuple[str, ...] = ()  # "linux/arm64". Only `publish` takes more than the first.


@dataclass(frozen=True)
class Stack:
    """One version of each part. None means that the part is left out."""

    cuda: str  # "11.6.2"
    gcc: str  # "9", or "9.4.0" where that release was asked for or is needed
    python: str  # "3.10"
    torch: str | None  # "1.13.1"
    torch_cuda: str | None  # "11.6"
    torchvision: str | None
    torchaudio: str | None
    apex: str | None  # a commit, or the user's own ref
    nsys: str | None
    ncu: str | None
    arch_list: tuple[str, ...]  # the entries of TORCH_CUDA_ARCH_LIST: ("8.0", "8.6+PTX")
    glibc: str  # the sysroot to compile against, and the oldest glibc that runs the stack
    driver_min: str
    platform: str = AMD64.container

    @property
    def cuda_minor(self) -> str:
        return ".".join(self.cuda.split(".")[:2])


def describe(stack: Stack) -> str:
    torch = f", torch {stack.torch} for CUDA {stack.torch_cuda}" if stack.torch else ""
    where = "" if stack.platform == AMD64.container else f", on {stack.platform}"
    return f"CUDA {stack.cuda}, GCC {stack.gcc}, Python {stack.python}{torch}{where}"
