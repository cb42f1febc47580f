"""Pruning, with the machine's g++ and small stand-ins for torch's and Python's headers."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from builder.payload.source import prune
from builder.payload.source.prune.compile import AS_WRITTEN
from builder.payload.source.prune.declarations import Unit
from builder.payload.source.prune.file import essence
from builder.payload.source.prune.kinds import Kind
from builder.payload.source.prune.reach import Reach
from builder.util.files import write_texts

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

SPARE = "namespace at { struct Spare { int n; }; inline int spare(Spare s) { return s.n; } }\n"


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.libraries = (f"{folder}/torch/include/", f"{folder}/include/python3.11/")

    def write(self, header, code, python=""):
        texts = {"torch/include/all.h": f"{header}\n{SPARE}", "include/python3.11/Python.h": python}
        write_texts({**texts, "a.cpp": f"#include <all.h>\n{code}\n"}, self.folder)

    def run(self, *words, front=(), env=None):
        command = [*front, "g++", "-std=c++17", *(f"-I{each}" for each in self.libraries), *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=env)

    def both_ways(self, *flags, env=None):
        front = [sys.executable, "-B", Path(prune.__file__).parent]
        words = [*flags, "-c", "a.cpp", "-MD", "-MT", "a.o", "-MF"]
        plain = self.run(*words, "plain.d", "-o", "plain.o")
        return plain, self.run(*words, "pruned.d", "-o", "pruned.o", front=front, env=env)

    def unit(self):
        unit = Unit(self.run("-E", "a.cpp").stdout, self.libraries)
        Reach(unit)
        return unit

    def require_the_same(self, *flags):
        plain, pruned = self.both_ways(*flags)
        assert (plain.returncode, pruned.returncode) == (0, 0), plain.stderr
        assert AS_WRITTEN not in pruned.stderr
        for end in "od":
            made = [(self.folder / f"{way}.{end}").read_bytes() for way in ("plain", "pruned")]
            assert made[0] == made[1]
        assert "Spare" not in self.unit().joined(lambda each: each.is_kept)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


# In each, the file would still compile without some declaration, and mean something else.
SILENT = {
    "overload": (
        "namespace at { inline int f(long) { return 1; } inline int f(float) { return 2; } }",
        "int g() { return at::f(1.f); }",
    ),
    "abs": ("#include <cstdlib>\n#include <math.h>", "float g(float x) { return abs(x); }"),
    "using-declaration": (
        "namespace c10 { inline int f(float) { return 2; } } using c10::f;",
        "int f(int); int g() { return f(1.f); }",
    ),
    "using-directive": (
        "namespace c10 { inline int f(float) { return 2; } } namespace at { using namespace c10; }",
        "int f(int); int g() { using namespace at; return f(1.f); }",
    ),
    "namespace-alias": (
        "namespace pybind11 { inline namespace v1 { inline int f() { return 2; } } }\n"
        "namespace py = pybind11;",
        "int g() { return py::f(); }",
    ),
    "specialization": (
        "namespace py { template <class T> struct caster { enum { n = 1 }; };\n"
        "template <class T> int cast(T) { return caster<T>::n; } }\n"
        "namespace at { struct Tensor {}; Tensor make(); }\n"
        "namespace py { template <> struct caster<at::Tensor> { enum { n = 2 }; }; }",
        "int g() { return py::cast(at::make()); }",
    ),
    "function-specialization": (
        "template <class T> int f() { return 1; } template <> inline int f<char>() { return 2; }",
        "int g() { return f<char>(); }",
    ),
    "argument-dependent": (
        "template <class T> int f(T) { return 1; } template <class T> int h(T t) { return f(t); }\n"
        "namespace at { struct Half {}; inline int f(Half) { return 2; } }",
        "int g() { return h(at::Half()); }",
    ),
    "operator": (
        "namespace at { struct Half { operator float() const { return 1; } };\n"
        "inline float operator+(Half, int) { return 7; } }",
        "float g() { return at::Half() + 1; }",
    ),
    "class-with-a-later-body": (
        "struct Base { int n; }; struct Node; struct Tensor { Node* node() const; };\n"
        '#include "later.h"',
        "int f(Base*), f(void*); int g(Tensor t) { return f(t.node()); }",
    ),
    "registration": (
        "int enrol(); struct Flag { Flag(int); }; \n"
        "static int first = enrol(); static Flag flag(1);\n"
        "__attribute__((constructor)) static void start() { enrol(); }",
        "",
    ),
    "definition": ("int exported() { return 1; }\ntemplate <class T> struct S { int f(); };", ""),
    "pragma": (
        "#pragma pack(push, 1)\nstruct Unused { char c; };\nstruct Used { char c; int n; };\n"
        "#pragma pack(pop)\n"
        "inline void loop() {\n#pragma GCC unroll 2\nfor (int n = 0; n < 2; ++n) {} }",
        "int g() { return sizeof(Used); }",
    ),
    "lines": (
        "inline int unused() {\n\nreturn 1; }\n"
        "inline int line(int n = __builtin_LINE()) { return n; }\n"
        "inline int f() { return line(); }",
        "int g() { return f() + line(); }",
    ),
    "literals": (
        'inline const char* unused() { return R"x(}";)x"; }\n'
        "inline char other() { return '{'; } constexpr long big = 1'000'000;",
        'long g() { return big + sizeof("é}"); }',
    ),
}


@pytest.mark.parametrize("case", SILENT)
def test_the_object_is_the_same(project, case):
    project.write(*SILENT[case])
    (project.folder / "torch/include/later.h").write_text("struct Node : Base {};\n")
    project.require_the_same()


def random_program(chance):
    """Overloads, specializations and operators in any order, each of which has a fallback."""
    spaces = ["at", "c10", "c10::impl", "torch"]
    types = [(chance.choice(spaces), f"T{n}") for n in range(8)]
    first = [f"namespace {space} {{ struct {name} {{}}; }}" for space, name in types]
    first += [
        "template <class T> int f(const T&) { return 0; }",
        "template <class T> int through(T t) { return f(t); }",
        "template <class T> struct trait { static constexpr int n = 0; };",
        "template <class T> int operator-(const T&) { return 0; }",
    ]
    later, uses = [], []
    for n, (space, name) in enumerate(types, 1):
        first.append(f"inline {space}::{name} make{n}() {{ return {{}}; }}")
        later += [
            f"namespace {space} {{ inline int f(const {name}& value) {{ return {n}; }} }}",
            f"namespace {space} {{ inline int operator-(const {name}&) {{ return {n}; }} }}",
            f"template <> struct trait<{space}::{name}> {{ static constexpr int n = {n}; }};",
        ]
        made = f"make{n}()"
        uses += [f"f({made})", f"through({made})", f"(-{made})", f"trait<decltype({made})>::n"]
    header = "\n".join(first + chance.sample(later, 16))
    return header, f"int g() {{ return {' + '.join(chance.sample(uses, 6))}; }}"


@pytest.mark.parametrize("seed", range(10))
def test_any_program_gives_the_same_object(project, seed):
    project.write(*random_program(random.Random(seed)))
    project.require_the_same()


KINDS = {
    "struct A : B < C > { int f ( ) { return 1 ; } } ;": Kind.CLASS,
    "template < class T > class A ;": Kind.FORWARD,
    "template < > struct A < int > { } ;": Kind.SPECIALIZATION,
    "using A = B < C , D > ;": Kind.ALIAS,
    "typedef struct { int n ; } A ;": Kind.C_TYPE,
    'inline const char * f ( int n = 1 ) { return "};" ; }': Kind.FUNCTION,
    "struct A * f ( B * ) ;": Kind.FUNCTION,
    "inline bool operator < ( A a , A b ) { return { } ; }": Kind.OPERATOR,
    "inline int A :: f ( ) const { return '}' ; }": Kind.METHOD,
    "constexpr A a = { 1 , 2 } ;": Kind.CONSTANT,
    "extern A a , * b ;": Kind.VARIABLES,
    'static_assert ( sizeof ( A ) , ";" ) ;': Kind.ASSERTION,
    "using namespace a :: b ;": Kind.DIRECTIVE,
    "static A a ( 1 ) ;": Kind.OTHER,
    "static auto a = [ ] { return 1 ; } ( ) ;": Kind.OTHER,
    "int f ( ) { return 1 ; }": Kind.OTHER,
}


@pytest.mark.parametrize("seed", range(30))
def test_declarations_are_found_in_any_layout(seed):
    chance, marker = random.Random(seed), '\n# 7 "/lib/a.h"\n'
    chosen = chance.choices(list(KINDS), k=12)
    words = " ".join(["namespace n {", *chosen, "}"]).split()
    text = marker + "".join(word + chance.choice([" ", "\n", "\t ", marker]) for word in words)
    unit = Unit(text, ("/lib/",))
    assert [(each.scope, each.kind) for each in unit.declarations] == [
        (("n",), KINDS[each]) for each in chosen
    ]
    assert unit.joined(lambda _: True) == text
    assert "".join(unit.joined(lambda _: False).replace(marker[1:], "").split()) == "namespacen{}"


@pytest.mark.parametrize(
    "code", ["int g() { return BAD(1); }", "int g() { return 1;", "} int n;", "#include <lost.h>"]
)
def test_errors_are_those_of_the_file_as_written(project, code):
    project.write("#define BAD(n) at::missing(n)", code)
    plain, pruned = project.both_ways()
    assert plain.returncode == pruned.returncode == 1
    assert pruned.stderr == f"{AS_WRITTEN}\n{plain.stderr}"


def test_a_warning_is_passed_on_and_can_be_an_error(project):
    project.write("inline void unreached() { int idle; }", "void g() { int unused; }")
    assert "a.cpp:2:16: warning: unused variable" in project.both_ways("-Wall")[1].stderr
    plain, pruned = project.both_ways("-Wall", "-Werror")
    assert (pruned.returncode, pruned.stderr) == (1, plain.stderr) and "idle" in plain.stderr


def test_the_essence_changes_only_with_what_the_file_reaches(tmp_path, monkeypatch):
    def of(number, code="int g() { return f(); }", result=1):
        project = Project(tmp_path / str(len(list(tmp_path.iterdir()))))
        python = f"typedef struct {{ int n[{number}]; }} PyObject;\n"
        python += "#include <sys/time.h>\n" * (number == 1)
        header = "#include <sys/types.h>\n#include <Python.h>\n"
        header += f"inline int f() {{ return {result} + *__FILE__; }}"
        project.write(header, code, python)
        monkeypatch.chdir(project.folder)
        return essence(project.unit())

    assert of(1) == of(2)
    assert of(1) not in (of(1, result=2), of(1, "int g() { return -f(); }"))
    assert of(1, 'asm(".incbin data");') != of(1, 'asm(".incbin data");')
    assert of(2, "PyObject one;") != of(3, "PyObject one;")
    assert of(1, 'auto s = R"(\n a)";') != of(1, 'auto s = R"(\n  a)";')


def test_a_cache_that_fails_costs_no_build(project):
    project.write("", "int g() { return 1; }")
    pruned = project.both_ways(env={**os.environ, "ENVBUILD_CCACHE": "false"})[1]
    assert (pruned.returncode, pruned.stderr) == (0, f"{AS_WRITTEN}\n")
    assert (project.folder / "pruned.o").read_bytes() == (project.folder / "plain.o").read_bytes()
