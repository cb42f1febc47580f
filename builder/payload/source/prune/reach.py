"""Finds the declarations that a file can reach, by C++'s rules for looking up a name.

It knows no types, so it errs towards keeping: every overload of a name stays with that name.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import FrozenSet, Iterable, Iterator, Tuple

from .declarations import Declaration, Origin, Unit, code_of
from .kinds import Kind, Path, several_names

Scopes = FrozenSet[Path]
Names = Iterable[Tuple[str, str, str]]  # as _NAME finds them

# With what marks it as a member in front, and what marks it as called behind.
_NAME = re.compile(r"((?<!\.)\. ?|>::|\b)([A-Za-z_]\w*(?:::\w+)*) ?([(<]?)")
_DIRECTIVE = re.compile(r"\b(?:using namespace\b|namespace (\w+) ?=) ?(?:::)?([\w:]+)")
_DEFINES_TYPE = re.compile(r"\b(?:class|struct|union|enum)\b[^;]*\{|\]\(")  # or a lambda
# What a head has beside the types that it is for: its own parameters' names, and defaults.
_OWN_NAME = re.compile(r"(?:typename|class)(?: ?\.\.\.)? (\w+)(?= ?[,>=])")
_NOT_A_TYPE = re.compile(r"(?:(?<=[&*>])|(?<=\w) ) ?\w+ ?(?=[,)])|=[^,)]*")
_IMPLICIT = ("begin", "end", "get")  # what a `for` and a structured binding call
_TYPES = (Kind.CLASS, Kind.FORWARD)
_NEVER_NAMED = (Kind.SPECIALIZATION, Kind.OPERATOR, Kind.ASSERTION)


class Reach:
    """Sets `is_kept`. Whatever is not a library's is kept, and so is all that kept code names."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.named: dict[tuple[Path, str], list[Declaration]] = defaultdict(list)
        self.functions: dict[str, list[Declaration]] = defaultdict(list)
        self.unnamed: list[Declaration] = []  # those that code reaches through a type
        self.nominated: dict[Path, list[tuple[int, Path]]] = defaultdict(list)
        self.words, self.called_by_user = {*_IMPLICIT}, {*_IMPLICIT}
        self.called = dict.fromkeys(_IMPLICIT, len(unit.text))  # with how far each call sees
        self.used_by_user: set[str] = set()  # methods and qualified names too
        self.results: dict[str, list[tuple[Declaration, str]]] = defaultdict(list)
        self.last_use: dict[Declaration, int] = {}  # of each alias
        self.homes: set[Path] = {()}  # the namespaces of the types that are kept
        self.todo: list[Declaration] = []
        for each in unit.declarations:
            self._index(each)
        while self.todo:
            while self.todo:
                self._follow(self.todo.pop())
            self._complete_results()
            self._keep(filter(self._is_reached_by_type, self._candidates()))

    def _index(self, each: Declaration) -> None:
        if each.kind is Kind.OTHER:
            self._keep([each])
        elif each.kind is Kind.DIRECTIVE:
            each.is_kept = True
            for alias, target in self._directives(each.head, self._visible(each), each):
                scope = (*each.scope, alias) if alias else each.scope
                self.unit.namespaces.setdefault(scope, scope)
                self.nominated[scope].append((each.start, target))
        else:
            home = self._home(each)
            if home is None or each.kind in _NEVER_NAMED:
                self.unnamed.append(each)
                return
            each.scope, names = home, [each.name[-1]]
            if each.kind in (Kind.C_TYPE, Kind.VARIABLES):
                names = several_names(each.kind, code_of(self.unit.text[each.start : each.end]))
            for name in names:
                self.named[home, name].append(each)
            if each.is_function:
                self.functions[each.name[-1]].append(each)

    def _home(self, each: Declaration) -> Path | None:
        """The namespace of its name, or None if that is in a class."""
        if not each.name[1:]:
            return each.scope
        outer = ((*each.scope[:n], *each.name[:-1]) for n in range(len(each.scope), -1, -1))
        return next(filter(None, map(self.unit.namespaces.get, outer)), None)

    def _keep(self, declarations: Iterable[Declaration]) -> None:
        for each in list(declarations):
            if not each.is_kept:
                each.is_kept = True
                self.todo.append(each)

    def _follow(self, user: Declaration) -> None:
        (code, functions), scopes = self.unit.code(user), self._visible(user)
        if "namespace" in code:  # in a function. Another name for one counts as `using` it
            for _, target in self._directives(code, scopes, user):
                scopes |= self._with_nominated([target], user)
        if _DEFINES_TYPE.search(code):
            self.homes.add(user.scope)
        if user.name:  # the other overloads, and the body of a prototype
            twins = self.named.get((user.scope, user.name[-1]), ())
            self._keep(each for each in twins if each.is_function or each.file == user.file)
        # A template's calls are looked up again where it is used.
        sight = len(self.unit.text) if "template" in code or "auto" in code else user.start
        methods = () if user.kind is Kind.FUNCTION or code[-1] != ";" else dict(functions)
        for function, result in functions if user.origin is Origin.LIBRARY else ():
            self.results[function].append((user, result))
        names = set(_NAME.findall(code))
        for is_member, spelt, call in names:
            self.words.update(spelt.split("::"))
            if call and not is_member and "::" not in spelt and spelt not in methods:
                self.called[spelt] = max(sight, self.called.get(spelt, 0))
                self.called_by_user.update([spelt] if user.origin is Origin.OWN else ())
            if call and user.origin is Origin.OWN:
                self.used_by_user.add(spelt.rpartition(":")[2])
        self._use(names, scopes, user, self.last_use.get(user, user.start), "friend" in code)

    def _use(
        self, names: Names, scopes: Scopes, user: Declaration, place: int, is_friendly: bool = False
    ) -> None:
        """Keep what these names stand for at a place in the text."""
        for is_member, spelt, call in names:
            if is_member and "::" not in spelt:
                continue
            for each in self._lookup(spelt.split("::"), scopes, user):
                is_friend = is_friendly and each.kind is Kind.FUNCTION and call == "("
                is_seen = each.start <= place or each.file == user.file or each.origin is Origin.C
                if is_seen or is_friend:
                    if each.kind is Kind.ALIAS and self.last_use.get(each, each.start) < place:
                        # Its class may have got a body between the alias and this use.
                        self.last_use[each], each.is_kept = place, False
                    self._keep([each])

    def _complete_results(self) -> None:
        """A file can use what a function returns without naming its class, which may come later."""
        for function in self.used_by_user:
            for user, result in self.results.pop(function, ()):
                self._use(_NAME.findall(result), self._visible(user), user, len(self.unit.text))

    def _candidates(self) -> Iterator[Declaration]:
        self.unnamed = [each for each in self.unnamed if not each.is_kept]
        yield from self.unnamed
        for name, sight in self.called.items():
            for each in self.functions.get(name, ()):
                if not each.is_kept and each.scope in self.homes and each.start < sight:
                    yield each

    def _is_reached_by_type(self, each: Declaration) -> bool:
        """Whether kept code may get at it without naming it: a method, an operator and the like."""
        (*owner, name), scopes = each.name, self._visible(each)
        head = re.split(r"(?<!:):(?!:)", each.head)[0]  # without base classes
        if each.kind not in (Kind.SPECIALIZATION, Kind.ASSERTION):
            if owner:
                is_called = name in self.words or re.match(r"~|operator\b", name)
                classes = self._lookup(owner, scopes, each)
                has_body = [one.is_kept for one in classes if one.kind is not Kind.FORWARD]
                return bool(is_called or name == owner[-1]) and all(has_body)
            head = head[head.find("operator" if each.kind is Kind.OPERATOR else name) :]
            if re.match(r"\w+ ?\(\)", head):
                return False
            if name in self.called_by_user:
                return True
        own = _OWN_NAME.findall(each.head)
        for is_member, spelt, _ in _NAME.findall(_NOT_A_TYPE.sub(" ", head)):
            path = spelt.split("::")
            found = [] if is_member or path[0] in own else list(self._lookup(path, scopes, each))
            found = [one for one in found if one.start < each.start]
            if found and all(one.kind in _TYPES and not one.is_kept for one in found):
                return False
        return True

    def _lookup(self, name: list[str], visible: Scopes, user: Declaration) -> Iterator[Declaration]:
        scopes = visible
        for word in name[:-1]:
            found = [each for scope in scopes for each in self.named.get((scope, word), ())]
            found = [each for each in found if each.kind is not Kind.FUNCTION]
            yield from found
            inner = self._inside(scopes, word)
            if found and not inner:
                return  # the rest is in a class
            scopes = self._with_nominated(inner, user) if inner else visible
        for scope in scopes:
            yield from self.named.get((scope, name[-1]), ())

    def _inside(self, scopes: Iterable[Path], word: str) -> list[Path]:
        known = self.unit.namespaces
        return [known[(*scope, word)] for scope in scopes if (*scope, word) in known]

    def _directives(
        self, code: str, visible: Scopes, user: Declaration
    ) -> Iterator[tuple[str, Path]]:
        for alias, name in _DIRECTIVE.findall(code):
            scopes = visible
            for word in name.split("::"):
                scopes = self._with_nominated(self._inside(scopes, word), user)
            visible |= scopes
            yield from ((alias, scope) for scope in scopes)

    def _visible(self, user: Declaration) -> Scopes:
        return self._with_nominated([user.scope[:n] for n in range(len(user.scope) + 1)], user)

    def _with_nominated(self, scopes: list[Path], user: Declaration) -> Scopes:
        for scope in scopes:  # it grows
            for start, target in self.nominated.get(scope, ()):
                if start < user.start and target not in scopes:
                    scopes.append(target)
        return frozenset(scopes)
