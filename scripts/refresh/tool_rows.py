"""Releases of GCC and Python that conda-forge has gained."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from builder.matrix import versions
from builder.matrix.platform import AMD64
from builder.matrix.table import Matrix
from scripts.refresh.origins import Origins
from scripts.refresh.proposal import Proposal


def propose(matrix: Matrix, origins: Origins) -> Iterator[Proposal]:
    def final(package: str) -> list[str]:
        found = (record.version for record in origins.conda(package))
        return [version for version in found if re.fullmatch(r"\d+\.\d+\.\d+", version)]

    yield from _additions("gcc", matrix.gcc_releases, final(f"gxx_impl_{AMD64.conda}"))
    yield from _additions("python", matrix.pythons, map(versions.minor, final("python")))


def _additions(tool: str, known: Sequence[str], found: Iterable[str]) -> Iterator[Proposal]:
    new = {each for each in found if each not in known and versions.older(known[0], each)}
    if new:
        words = " ".join(sorted({*known, *new}, key=versions.key))
        lines = ("releases: >-", *(f"  {line}" for line in textwrap.wrap(words, 90)))
        title = f"{tool} {', '.join(sorted(new, key=versions.key))}"
        yield Proposal(title, (tool, "releases"), lines)
