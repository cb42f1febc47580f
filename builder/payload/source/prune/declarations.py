"""Splits preprocessed C++ into the declarations of its namespaces, and joins some of them again."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Callable

from .kinds import ATTRIBUTE, NESTED, Kind, Path, classify

_DIRECTIVE = r"\n#.*"
_LITERAL = (
    r'"(?<=R")([^\s()"]*)\([\s\S]*?\)\1"|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    r"|'(?:[^'\\\n]|\\.[0-9a-fA-F]*)'"
)
_MARK = re.compile(rf"\{{|\}}|;|{_DIRECTIVE}|{_LITERAL}")
_NOT_CODE = re.compile(f"{_DIRECTIVE}|{_LITERAL}")
_GOES_ON = re.compile(rf"(?:\s|{_DIRECTIVE}$)*(?:[-+*/%&|^<>?=.,;(){{]|catch\b)", re.M)
_NAMESPACE = re.compile(r" ?(?:(inline )?namespace\b([\w: ]*)|extern ?)$")
_NEEDS_SEMICOLON = re.compile(r" ?(?:typedef\b|(?:struct|enum|union|class)\b[^(]*$)")
_CALLED_MEMBER = re.compile(r"->(?=(?!decltype)\w+\()")
_LASTING = r"#(?!pragma (?:GCC )?(?:unroll|omp|ivdep|nv_exec_check_disable|hd_warning_disable)).*"
_LASTING_DIRECTIVES, _ALL_LINES = re.compile(rf"\n{_LASTING}"), re.compile(rf"\n(?:{_LASTING})?")
_HAS_MEMBERS = re.compile(r"(?:template ?<[^{]*> ?)?(?:class|struct)\b")
_FUNCTION = re.compile(
    r"(?![^(]*\b(?:virtual|friend|operator)\b)(?:[\w: ]*template ?<[^(){]*>)?"
    rf"(?:__attribute__ ?{NESTED}|[^=({{])*?(?<=[\w&*>)]) ?\b(?!__attribute__)(\w+) ?\("
)
_NO_NEW_METHOD = re.compile(r"override|final|^ ?[,)]")


class Origin(Enum):
    OWN = auto()
    SYSTEM = auto()
    LIBRARY = auto()  # torch or Python
    C = auto()  # the system's `extern "C"`, of which each Python includes another part


class Declaration:
    __slots__ = ("end", "file", "head", "is_kept", "kind", "name", "origin", "scope", "start")

    def __init__(self, start: int, end: int, scope: Path, file: str, origin: Origin) -> None:
        self.start, self.end, self.scope = start, end, scope
        self.file, self.origin = file, origin
        self.kind = Kind.OTHER
        self.name: Path = ()
        self.head = ""  # its code up to the body
        self.is_kept = False

    @property
    def is_function(self) -> bool:
        """Or may stand for one, as `using std::abs;` does."""
        is_using = self.kind is Kind.ALIAS and self.head[:5] == "using" and "=" not in self.head
        return is_using or self.kind in (Kind.FUNCTION, Kind.METHOD)


def code_of(text: str) -> str:
    """On one line, without literals and directives, and with no spaces in qualified names."""
    code = _CALLED_MEMBER.sub(".", " ".join(_NOT_CODE.sub(" ", text).split()))
    return code.replace(" ::", "::").replace(":: ", "::").replace("::template ", "::")


class Unit:
    """A translation unit. `libraries` are the folders of torch's and Python's headers."""

    def __init__(self, text: str, libraries: tuple[str, ...]) -> None:
        self.text = text = f"\n{text}"
        self.declarations: list[Declaration] = []
        self.namespaces: dict[Path, Path] = {}  # an inline one stands for its parent
        self.files: dict[str, Origin] = {}
        blocks: list[tuple[Path, bool]] = [((), False)]  # each with whether it is `extern "C"`
        start = depth = 0
        head, file, origin, is_mixed = None, "", Origin.OWN, False
        for mark in _MARK.finditer(text):
            token = mark[0]
            if token == "{":
                if head is None:
                    head = code_of(text[start : mark.start()])
                    opened = _NAMESPACE.match(ATTRIBUTE.sub("", head))
                    if opened:
                        scope = self._enter(blocks[-1][0], opened[2] or "", bool(opened[1]))
                        blocks.append((scope, '"C"' in text[start : mark.start()]))
                        start, head = mark.end(), None
                        continue
                depth += 1
                continue
            if token == "}":
                if not depth:
                    blocks.pop()
                    start = mark.end()
                    continue
                depth -= 1
                if depth or _GOES_ON.match(text, mark.end()) or _NEEDS_SEMICOLON.match(head or ""):
                    continue
            elif token != ";" or depth:
                if token.startswith("\n# "):
                    _, file, flags = token.split('"')
                    origin = self.files.get(file) or self._add_file(file, flags, libraries)
                    is_mixed = is_mixed or (origin is Origin.OWN and depth > 0)
                continue
            scope, is_c = blocks[-1]
            found = Declaration(start, mark.end(), scope, file, Origin.OWN if is_mixed else origin)
            self._add(found, head, is_c)
            start, head, is_mixed = mark.end(), None, False

    def _add_file(self, name: str, flags: str, libraries: tuple[str, ...]) -> Origin:
        other = Origin.SYSTEM if "3" in flags else Origin.OWN
        return self.files.setdefault(name, Origin.LIBRARY if name.startswith(libraries) else other)

    def _enter(self, scope: Path, names: str, is_inline: bool) -> Path:
        for name in re.findall(r"\w+", names):
            inner = (*scope, name)
            scope = self.namespaces.setdefault(inner, scope if is_inline else inner)
        return scope

    def _add(self, each: Declaration, head: str | None, is_c: bool) -> None:
        self.declarations.append(each)
        if is_c and each.origin is Origin.SYSTEM:
            each.origin = Origin.C
        may_go, text = each.origin in (Origin.LIBRARY, Origin.C), self.text[each.start : each.end]
        if may_go or (head is None and "namespace" in text):
            each.head = code_of(text) if head is None else head + "{"
            kind, name = classify(each.head, has_body=text[-1] == "}")
            if may_go or kind is Kind.DIRECTIVE:
                each.kind, each.name = kind, name

    def code(self, each: Declaration) -> tuple[str, list[tuple[str, str]]]:
        """Its code, less the names of the functions that it declares.

        Beside it is each of those names, with the code in front of it, such as the return type.
        """
        code = code_of(self.text[each.start : each.end])
        is_class = code.endswith("};") and _HAS_MEMBERS.match(code)
        if not (is_class or each.kind is Kind.FUNCTION or each.origin is Origin.SYSTEM):
            return code, []
        parts, functions, depth = [], [], 0
        for part in re.findall(r"[^{};]*[{};]", code) if is_class else [code]:
            is_new = not is_class or (depth == 1 and not _NO_NEW_METHOD.search(part))
            found = _FUNCTION.match(part) if is_new else None
            if found:
                functions.append((found[1], part[: found.start(1)]))
            parts.append(functions[-1][1] + part[found.end(1) :] if found else part)
            depth += (part[-1] == "{") - (part[-1] == "}")
        return "".join(parts), functions

    def joined(self, is_wanted: Callable[[Declaration], bool]) -> str:
        """The text of some declarations, each on its own lines and under the same pragmas."""
        gaps = [[0, 0]]
        for each in self.declarations:
            if is_wanted(each):
                continue
            if gaps[-1][1] == each.start:
                gaps[-1][1] = each.end
            else:
                gaps.append([each.start, each.end])
        text, parts, at = self.text, [], 0
        for start, end in gaps:
            counted = max(start, text.rfind("\n# ", start, end))  # lines count from a marker
            parts += [text[at:start], *_LASTING_DIRECTIVES.findall(text, start, counted)]
            parts += _ALL_LINES.findall(text, counted, end)
            at = end
        return "".join([*parts, text[at:]])[1:]
