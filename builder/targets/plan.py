"""From a lock to its steps, from the least to the most often changed."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from builder.lock import components
from builder.lock.file import dump_lock
from builder.lock.model import Lock, Source
from builder.matrix.stack import Stack
from builder.store.artifact import Artifact
from builder.targets import templates
from builder.targets.environment import SHARE, toolchain_environment
from builder.targets.recipes import payload_texts, recipe_texts
from builder.targets.steps import Step, digest_of

Layers = Mapping[str, tuple[Artifact, ...]]

_ASIDE = ("gcc", "profilers", "debuggers")
_PYTHON_LAYERS = ("python", "torch", "python-tools", "conda", "pip")
# A stack may lack any layer, so each entry names all that it needs, even through another.
_AFTER = {
    "tools": (),
    "gcc": ("tools",),
    "nvcc": ("tools",),
    "profilers": ("tools",),
    "debuggers": ("tools",),
    "cuda-libraries": ("tools", "nvcc"),
    "python": (),
    "torch": ("tools", "python"),
    "links": ("nvcc", "cuda-libraries", "torch"),
    "python-tools": ("tools", "python", "torch"),
    "conda": ("links", *_PYTHON_LAYERS[:3]),
    "pip": ("tools", "links", *_PYTHON_LAYERS[:4]),
    "bytecode": ("links", *_PYTHON_LAYERS),
}


def plan(lock: Lock, root: str, project_folder: Path = Path()) -> list[Step]:
    """All but the manifest and the proof, which a target runs after any steps of its own."""
    steps = layer_steps(lock.layers, lock.stack)
    steps.append(_bytecode(lock))
    steps.append(beside_bytecode(environment_step(lock.stack, root), steps))
    steps += [_package(source) for source in lock.sources if source.kind == "package"]
    if any(source.kind != "package" for source in lock.sources):
        from builder.targets.extensions import extension_steps

        steps += extension_steps(lock, project_folder)
    return [*steps, beside_bytecode(_records(lock), steps)]


def beside_bytecode(step: Step, earlier: Iterable[Step]) -> Step:
    """Bytecode takes one core for long, and only the steps that run Python gain by waiting."""
    return replace(step, after=tuple(each.name for each in earlier if each.name != "bytecode"))


def proof(stack: Stack) -> Step:
    versions = filter(None, (stack.cuda_minor, stack.gcc, stack.torch, stack.torch_cuda))
    return Step("proof", "Compile and link a kernel", (("prove.sh", *versions),))


def manifest(*, trust_wheels: bool = True) -> Step:
    """It goes after every step that writes into the toolchain."""
    command = ("manifest.sh", "--trust-wheels") if trust_wheels else ("manifest.sh",)
    return Step("manifest", "The hash of every file", (command,))


def layer_steps(layers: Layers, stack: Stack) -> list[Step]:
    """The steps that install whichever layers there are."""
    return [step for step in _layer_steps(layers, stack) if step.lists or step.name == "links"]


def _layer_steps(layers: Layers, stack: Stack) -> Iterator[Step]:
    def step(name: str, title: str, command: tuple[str, ...], *lists: str) -> Step:
        present = {each: layers[each] for each in lists or [name] if layers.get(each)}
        return Step(name, title, (command,), present, after=_AFTER[name], aside=name in _ASIDE)

    has_runfile = any(file.name.endswith(".run") for file in layers.get("nvcc", ()))
    yield step("tools", "Build tools", ("tools.sh", *components.names("tools", "programs")))
    yield step("gcc", f"GCC {stack.gcc}", ("gcc.sh",))
    folders = _runfile_folders() if has_runfile else []
    yield step("nvcc", f"CUDA {stack.cuda}", ("cuda.sh", *folders))
    # A profiler that is supplied on its own may meet any CUDA.
    oldest = [stack.cuda.partition(".")[0]] if layers.get("nvcc") else []
    yield step("profilers", "Profilers", ("profilers.sh", *oldest), "nsys", "ncu")
    yield step("debuggers", "Debuggers", ("debuggers.sh",), "cuda-gdb", "compute-sanitizer")
    yield step("cuda-libraries", "CUDA libraries", ("cuda.sh",))
    yield step("python", f"Python {stack.python}", ("python.sh", "python"))
    yield replace(step("torch", f"torch {stack.torch}", ("wheels.sh", "torch")), piecemeal=True)
    yield step("links", "Links to the CUDA libraries", ("link-libraries.sh",))
    yield step("python-tools", "Python tools", ("wheels.sh", "python-tools"))
    yield step("conda", "Your conda packages", ("python.sh", "conda"))
    yield step("pip", "Your pip packages", ("wheels.sh", "pip"))


def _runfile_folders() -> list[str]:
    return [
        *components.names("nvcc", "runfile"),
        *components.names("nvcc", "nvidia"),
        *components.names("nvcc", "nvidia_optional"),
        *(library["nvidia"] for library in components.records("libraries")),
        "--full",
        *components.names("full_toolkit", "nvidia"),
    ]


def environment_step(stack: Stack, root: str) -> Step:
    environment = toolchain_environment(root, stack)
    activate = templates.render(
        "activate.j2",
        environment=environment,
        names=[*environment.values, *environment.search_paths, "PYTHONHOME", "PS1"],
        prompt=f"(cuda{stack.cuda_minor}) ",
    )
    texts = {
        "root/activate": activate,
        f"root/{SHARE}/environment.json": json.dumps(asdict(environment), indent=2) + "\n",
    }
    return Step("environment", "The activate script", (("copy.sh",),), texts=texts)


def _bytecode(lock: Lock) -> Step:
    modules = components.names("everyday_modules", "always")
    modules += components.names("everyday_modules", "torch") if lock.stack.torch else ()
    packages = [lock.layers.get(name) for name in _PYTHON_LAYERS]
    key = digest_of([packages, modules, recipe_texts(["bytecode.sh"])])[:16]
    command = ("bytecode.sh", key, *modules)
    return Step("bytecode", "Bytecode for everyday imports", (command,), after=_AFTER["bytecode"])


def _package(source: Source) -> Step:
    return Step(
        name=f"package-{source.name}",
        title=f"{source.name}, which has no wheel",
        commands=(("package.sh", *filter(None, [source.subdirectory])),),
        lists={"source": (source.file,)} if source.file else {},
        source=None if source.file else source,
    )


def _records(lock: Lock) -> Step:
    texts = {f"root/{SHARE}/envbuild.lock": dump_lock(lock)}
    texts |= payload_texts("smoke", f"root/{SHARE}/smoke")
    return Step("records", "The lock and the smoke checks", (("copy.sh",),), texts=texts)
