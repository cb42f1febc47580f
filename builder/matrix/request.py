"""Versions as people type them, and requests as flags and as YAML."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

from builder.matrix import versions
from builder.matrix.platform import PLATFORMS, platform_named
from builder.matrix.stack import NONE, Request
from builder.util.errors import InputError
from builder.util.progress import LOG
from builder.util.yamlfile import Node

AUTO = "auto"
FIELDS = tuple(field.name for field in fields(Request))
FLAGS = tuple(f"--{name.replace('_', '-')}" for name in FIELDS)
REQUEST_KEYS = tuple(dict.fromkeys([*FIELDS, *(name.replace("_", "-") for name in FIELDS)]))
TITLES = {
    "cuda": "CUDA",
    "gcc": "GCC",
    "torch": "torch",
    "torch_cuda": "torch's CUDA",
    "python": "Python",
    "apex": "apex",
    "apex_ref": "apex",
    "amp": "apex.amp",
    "nsys": "nsys",
    "ncu": "ncu",
    "gpu": "GPU",
    "driver": "driver",
    "glibc": "glibc",
    "as_of": "the date",
    "platform": "the platform",
}

# The names that may stand before each version, and some ways to write it.
_SPELLINGS = {
    "cuda": ("cudatoolkit|cuda|cu", "11.6, 11.6.2 or cu116"),
    "torch_cuda": ("cuda|\\+?cu", "11.6 or cu116"),
    "gcc": ("gcc|g\\+\\+|gxx", "9, 9.4.0 or gcc-9"),
    "torch": ("pytorch|torch", "2.6, 1.13.1, 1.13.1+cu116 or none"),
    "python": ("python|py|cp", "3.10"),
    "nsys": ("nsys", "2024.1.1 or none"),
    "ncu": ("ncu", "2024.1.1 or none"),
    "driver": ("driver|r", "535 or 535.104.05"),
    "glibc": ("glibc", "2.17"),
}
_OPTIONAL = ("torch", "nsys", "ncu")
_TWO_DIGIT_RELEASES = ("80", "90", "91", "92")
_SWITCHES = ("apex", "amp")
_LONGEST_VALUE = 200
# As in 8xA100 and H100x4. "8x A100" keeps its spelling, since locks hold it and it names its GPU.
_COUNT = re.compile(r"^\d{1,4}[x×*](?=[a-z])|(?<=\d)[x×*]\d{1,4}$", re.I)  # noqa: RUF001


def normalise(request: Request) -> Request:
    """The request in its one spelling. Raises an InputError for a value that is no version."""
    torch, plus, variant = (request.torch or "").partition("+")
    torch_cuda = _spell("torch_cuda", request.torch_cuda)
    if plus:
        torch_cuda = _variant(request.torch or "", variant, torch_cuda)
        request = replace(request, torch=torch)
    spelt: dict[str, Any] = {name: _spell(name, getattr(request, name)) for name in _SPELLINGS}
    spelt["torch_cuda"] = torch_cuda and versions.minor(torch_cuda)
    if spelt["torch"] == NONE and torch_cuda:
        raise InputError(
            "--torch-cuda chooses a build of torch, and --torch none leaves torch out.",
            "Drop one of them.",
        )
    if spelt["driver"] and versions.older(spelt["driver"], "100"):
        raise InputError(
            f"{spelt['driver']} looks like a version of CUDA, not of the driver.",
            'Give what nvidia-smi shows after "Driver Version", such as 535.104.05.',
        )
    apex_ref = _git_ref(request.apex_ref)
    return Request(
        **spelt,
        apex=request.apex or request.amp or apex_ref is not None,
        apex_ref=apex_ref,
        amp=request.amp,
        as_of=_date(request.as_of),
        gpu=tuple(dict.fromkeys(name for text in request.gpu for name in _gpus(text))),
        platform=tuple(dict.fromkeys(n for text in request.platform for n in _platforms(text))),
    )


def _spell(name: str, typed: str | None) -> str | None:
    if typed is None:
        return None
    text = typed.strip().lower()
    if text == NONE and name in _OPTIONAL:
        return NONE
    prefixes, examples = _SPELLINGS[name]
    number = r"\d{1,9}(?:\.\d{1,9}){0,3}"
    found = re.fullmatch(rf"(?:{prefixes})?[-=@ ]{{0,2}}v?({number})(?:\.[*x])?", text, re.ASCII)
    if not found or text.startswith("-"):
        raise InputError(
            f"{typed[:_LONGEST_VALUE]!r} is not a version of {TITLES[name]}.",
            f"Write it like {examples}.",
        )
    version = found[1]
    if version.isdigit() and name in ("cuda", "torch_cuda"):
        # cu116 is 11.6 and cu92 is 9.2, but a bare 12 is a major version.
        if len(version) == 3 or version in _TWO_DIGIT_RELEASES:
            version = f"{version[:-1]}.{version[-1]}"
    elif version.isdigit() and name == "python" and len(version) > 1:
        version = f"{version[0]}.{version[1:]}"
    # Drivers are written with leading zeros, as in 535.104.05.
    return version if name == "driver" else ".".join(map(str, versions.key(version)))


def _variant(torch: str, variant: str, torch_cuda: str | None) -> str | None:
    if not re.fullmatch(r"cu\d{2,3}", variant.strip().lower(), re.ASCII):
        raise InputError(
            f"{torch[:_LONGEST_VALUE]!r} is not a CUDA build of torch.",
            "Write it like 1.13.1 or 1.13.1+cu116.",
        )
    built_for = _spell("torch_cuda", variant)
    if built_for and not versions.matches(built_for, torch_cuda):
        raise InputError(
            f"torch {torch} is built for CUDA {built_for}, but --torch-cuda says {torch_cuda}.",
            "Drop one of them.",
        )
    return built_for


def _date(typed: str | None) -> str | None:
    """A month or a year stands for its last day."""
    if typed is None:
        return None
    import calendar  # `check` seldom needs it

    pattern = r"((?:19|20)\d\d)(?:[-/.](0?[1-9]|1[0-2])(?:[-/.](\d\d?)(?:[T ]\d[\d:.+Z-]*)?)?)?"
    if found := re.fullmatch(pattern, typed.strip(), re.ASCII):
        year, month = int(found[1]), int(found[2] or 12)
        last = calendar.monthrange(year, month)[1]
        if 0 < (day := int(found[3] or last)) <= last:
            return f"{year}-{month:02}-{day:02}"
    raise InputError(f"{typed[:_LONGEST_VALUE]!r} is not a date.", "Write it like 2021-06-15.")


def _platforms(typed: str) -> list[str]:
    found = [platform_named(name) for name in typed.replace(",", " ").split() or [""]]
    if None in found:
        raise InputError(
            f"{typed[:_LONGEST_VALUE]!r} is not a platform that envbuild builds for.",
            f"Write {' or '.join(PLATFORMS)}.",
        )
    return [each.container for each in found if each]


def _git_ref(typed: str | None) -> str | None:
    if typed is None:
        return None
    ref = typed.strip()
    if len(ref) > _LONGEST_VALUE or ".." in ref or not re.fullmatch(r"\w[\w./+-]*", ref, re.ASCII):
        raise InputError(
            f"{typed[:_LONGEST_VALUE]!r} is not a git tag, branch or commit.",
            "Write it like 23.05, master or 6424da3.",
        )
    return ref


def _gpus(typed: str) -> list[str]:
    """The GPUs in one value, which may be a list such as "8.0;8.6" or "A100,H100"."""
    names = [" ".join(name.split()) for name in re.split("[,;]", typed) if name.strip()]
    if not names or len(typed) > _LONGEST_VALUE or not "".join(names).isprintable():
        raise InputError(
            f"{typed[:_LONGEST_VALUE]!r} is not a GPU.",
            'Write it like A100, "RTX 3090", 8.6, sm_86 or auto.',
        )
    gpus = []
    for name in (_COUNT.sub("", name) for name in names):
        capabilities = [spell_capability(word) for word in name.split()]
        if all(capabilities):
            gpus += [capability for capability in capabilities if capability]
            for word, suffix in re.findall(r"(\S*\d([af]))\b", name.lower()):
                _warn_of_specific_target(word, f"{spell_capability(word)}{suffix}")
        else:
            gpus.append(AUTO if name.lower() == AUTO else name)
    return gpus


@cache
def _warn_of_specific_target(typed: str, target: str) -> None:
    LOG.warning(
        f"{typed} is read as the GPU {target[:-1]}. To compile for {target} itself, give `ext` "
        f"--env TORCH_CUDA_ARCH_LIST={target}, or set that under an extension's 'env'."
    )


@cache
def spell_capability(text: str) -> str | None:
    """ "8.6" for 8.6, 86, sm_86 or compute_86. None for anything else, such as 3090."""
    pattern = r"(?:sm|compute)?[_-]?(1\d|[1-9]|\d\d(?=\.))\.?(\d)[af]?(?:\+ptx)?"
    found = re.fullmatch(pattern, text.lower(), re.ASCII)
    return f"{int(found[1])}.{found[2]}" if found else None


def overlay(base: Request, flags: Request) -> Request:
    """`base`, with each value that `flags` gives in place of its own."""
    base, flags = normalise(base), normalise(flags)
    if flags.torch == NONE:
        base = replace(base, torch_cuda=None, apex=False, apex_ref=None, amp=False)
    elif flags.torch and not versions.matches(base.torch or flags.torch, flags.torch):
        # A build such as 1.13.1+cu116 is one choice, so another torch does not inherit its CUDA.
        base = replace(base, torch_cuda=None)
    if flags.torch_cuda and base.torch == NONE:
        base = replace(base, torch=None)
    return replace(base, **{name: value for name, value in vars(flags).items() if value})


def as_flags(request: Request) -> dict[str, str | bool | list[str]]:
    """What the request sets, keyed by flag name."""
    return {
        name.replace("_", "-"): list(value) if isinstance(value, tuple) else value
        for name, value in vars(request).items()
        if value and not (name == "apex" and (request.amp or request.apex_ref))
    }


def as_words(request: Request) -> list[str]:
    """The request as the arguments of a command."""
    words = []
    for flag, value in as_flags(request).items():
        for entry in value if isinstance(value, list) else [value]:
            words += [f"--{flag}"] if isinstance(entry, bool) else [f"--{flag}", entry]
    return words


def from_nodes(nodes: "Mapping[str, Node]") -> Request:
    """The request in a YAML mapping. Keys that are not in REQUEST_KEYS are left to the caller."""
    values: dict[str, Any] = {}
    for key, node in nodes.items():
        name = key.replace("-", "_")
        if name not in FIELDS:
            continue
        if name in values:
            raise node.error("already set under its other spelling.", "Keep one of them.")
        if name in _SWITCHES:
            values[name] = node.switch()
        else:
            values[name] = node.texts() if name in ("gpu", "platform") else node.text()
        try:
            normalise(Request(**values))
        except InputError as error:
            raise node.error(error.message, error.hint) from error
    return normalise(Request(**values))
