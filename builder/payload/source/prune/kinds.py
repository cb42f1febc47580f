"""What one declaration of a C++ namespace declares.

It is no C++ parser: a declaration that it does not know is of the kind OTHER, which is never cut.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Tuple

Path = Tuple[str, ...]  # of a namespace, or the parts of a qualified name

NESTED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
ATTRIBUTE = re.compile(rf"(?:__attribute__|alignas|decltype) ?{NESTED}|\[\[.*?\]\]")
_EMITTED = re.compile(r"\(\( ?_*(constructor|destructor|used|global|constant|managed)_* ?[()]")
_ARGUMENTS = re.compile(rf"<(?:[^<>()]|{NESTED})*>")  # of a template. Each list becomes an @
_TEMPLATE = r" ?(?:(?:extern )?template ?@ ?|extern template )*"
_CLASS = re.compile(
    rf"{_TEMPLATE}(?:class|struct|union|enum (?:class|struct))\b ?([\w:@]+) ?(?:final ?)?([:;{{])"
)
_C_TYPE = re.compile(r"(?:typedef (?:struct|union|enum)(?: \w+)?|enum \w+) ?\{")
_ALIAS = re.compile(
    rf"{_TEMPLATE}using(?! namespace\b)\b[\w: ]*?\b(\w+) ?[=;]"
    r"| ?typedef\b[^{(,]*?(?:\b(\w+) ?;|\( ?\* ?(\w+) ?\) ?\([^{]*\) ?;)"
)
_EXTERN = re.compile(r" ?extern\b(?! template)[^={(]*(?:\( ?\* ?\w+ ?\) ?\([^={]*)?;")
_DECLARATOR = re.compile(r"([^=({\[]*?)((?:\w+@?::)*(?:operator\b.*?|~?\b\w+)) ?@? ?([=({;\[])")
_NOT_A_TYPE = re.compile(
    r"\b(?:using|namespace|enum|typedef|class|union|asm|struct(?! \w+ ?\*))\b|,"
)
_ONLY_IF_USED = re.compile(r"\b(?:inline|static|constexpr|template)\b")
# `static Flag flag(1);` has a constructor to run. In a header, any variable has one of these words.
_MAY_BE_VARIABLE = re.compile(
    r"(?!.*\b(?:constexpr|void|template)\b).*\b(?:static|inline|const)\b[^&*]*$"
)
_PARAMETERS = re.compile(r" ?(?:\)|void\)|(?:::)?[A-Za-z_][\w:@]*(?: ?[&*]| \w))")


class Kind(Enum):
    OTHER = auto()
    DIRECTIVE = auto()  # `using namespace`, or another name for a namespace
    ASSERTION = auto()
    CLASS = auto()
    FORWARD = auto()  # a class without its body
    SPECIALIZATION = auto()
    ALIAS = auto()
    C_TYPE = auto()  # a typedef with a body, or an enum that is no class
    FUNCTION = auto()
    OPERATOR = auto()
    METHOD = auto()  # the body of one, outside its class
    CONSTANT = auto()
    VARIABLES = auto()  # that are defined elsewhere


def classify(head: str, has_body: bool) -> tuple[Kind, Path]:
    """The kind and the name of a declaration, from its code up to the first { or ;."""
    if re.match(r"using namespace\b|namespace \w+ ?=", head):
        return Kind.DIRECTIVE, ()
    if "((" in head and _EMITTED.search(head):
        return Kind.OTHER, ()
    if head.startswith("static_assert"):
        return Kind.ASSERTION, ("",)
    if _C_TYPE.match(head):
        return Kind.C_TYPE, ("",)
    plain = ATTRIBUTE.sub("", head).replace("  ", " ")
    plain = re.sub(r"\boperator ?(?:[^\w\s(]+|\(\))", "operator+", plain)
    count = plain.count("<")
    while count:
        plain, count = _ARGUMENTS.subn("@", plain)
    plain = plain.replace(" @", "@")
    found = _CLASS.match(plain)
    if found:
        kind = Kind.FORWARD if found[2] == ";" else Kind.CLASS
        return Kind.SPECIALIZATION if "@" in found[1] else kind, _parts(found[1])
    found = _ALIAS.match(plain)
    if found:
        return Kind.ALIAS, (found[1] or found[2] or found[3],)
    return (Kind.VARIABLES, ("",)) if _EXTERN.match(plain) else _by_declarator(plain, has_body)


def _by_declarator(plain: str, has_body: bool) -> tuple[Kind, Path]:
    found = _DECLARATOR.match(plain)
    if not found or _NOT_A_TYPE.search(found[1]) or re.match(r" ?template\b(?! ?@)", plain):
        return Kind.OTHER, ()
    specifiers, name = found[1], _parts(found[2])
    if found[3] != "(":
        return (Kind.CONSTANT, name) if "constexpr" in specifiers else (Kind.OTHER, ())
    if has_body:
        is_emitted = not _ONLY_IF_USED.search(specifiers)
    else:
        has_parameters = _PARAMETERS.match(plain, found.end())
        is_emitted = bool(_MAY_BE_VARIABLE.match(specifiers)) and not has_parameters
    if is_emitted or not (name[1:] or specifiers.strip()):
        return Kind.OTHER, ()
    if name[1:]:
        return Kind.METHOD, name
    suffix = re.fullmatch(r"operator (_\w+)", name[0])  # of a literal, such as "x"_a
    if suffix:
        return Kind.FUNCTION, (suffix[1],)
    return Kind.OPERATOR if re.match(r"operator\b", name[0]) else Kind.FUNCTION, name


def several_names(kind: Kind, code: str) -> list[str]:
    """Of a C_TYPE or of VARIABLES. It may give more than they declare."""
    code = ATTRIBUTE.sub("", code)
    if kind is Kind.VARIABLES:
        return re.findall(r"(\w+) ?(?:[,;\[]|\) ?\()", code)
    head = code.partition("{")[0]
    names = re.findall(r"\w+", head)[-1:] + re.findall(r"\w+", code.rpartition("}")[2])
    names += re.findall(r"[{,] ?(\w+)", code) if "enum" in head else []
    return [name for name in names if name not in ("struct", "union", "enum")]


def _parts(name: str) -> Path:
    return tuple(filter(None, name.replace("@", "").strip().split("::")))
