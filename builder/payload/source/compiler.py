"""Stands in front of gcc, g++ and nvcc, and mends the command lines that build scripts write.

Standalone: `compiler.py SETTINGS.json TOOL ARGUMENTS...`. view.py writes the settings.
"""

from __future__ import annotations

import fcntl
import importlib
import json
import os
import re
import shlex
import subprocess
import sys
import time

SRUN = ("srun", "--overlap", "--quiet", "--export=ALL", "--mpi=none", "--cpu-bind=none")
ABI_MACRO = "-D_GLIBCXX_USE_CXX11_ABI"
HOST_COMPILER_FLAGS = ("-ccbin", "--compiler-bindir")
NOT_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-r", "-dc", "--compile", "-fsyntax-only"}
# ccache knows nvcc's dependency options by their short names.
SHORT_NAMES = {"--generate-dependencies-with-compile": "-MD", "--dependency-output": "-MF"}
# Else GCC names a header by where its link led, and ccache misses that the link has moved.
_AS_SPELT = "-fno-canonical-system-headers"
_LIBRARY = re.compile(r"-l(.+)|.*/lib([^/.]+)\.so[.\d]*")  # CMake gives whole paths
_TARGET = re.compile(r"arch=compute_(\d+[af]?)")
_AGAINST_DEBUGGING = re.compile(r"-O\d?|-s|-g0|-lineinfo|--generate-line-info|-DNDEBUG")


def take(arguments: list[str], names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The values of an option, given as `name value` or `name=value`, and the other arguments."""
    values, others = [], []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        else:
            others.append(word)
    return values, others


def narrow_targets(asked: list[str], serving: dict[str, list[str]]) -> list[str]:
    """Of the -gencode values that a package hard-codes, only what the GPUs need.

    `serving` has each entry of TORCH_CUDA_ARCH_LIST, with the targets that run on it, best last.
    """
    offered = [found[1] for found in map(_TARGET.search, asked) if found]
    if len(offered) != len(asked):
        return asked
    plain = [int(target) for target in offered if target.isdigit()]
    chosen = []
    for entry, targets in serving.items():
        wanted = int(re.sub(r"\D", "", entry))
        best = [target for target in targets if target in offered][-1:]
        # A GPU older than all that are offered lacks something that the kernels use.
        for target in best or ([str(wanted)] if plain and wanted > min(plain) else []):
            chosen.append(f"arch=compute_{target},code=sm_{target}")
            if entry.endswith("+PTX"):
                chosen.append(f"arch=compute_{target},code=compute_{target}")
    return list(dict.fromkeys(chosen)) or asked


def for_debugging(arguments: list[str], *added: str) -> list[str]:
    kept: list[str] = []
    for word in arguments:
        if not _AGAINST_DEBUGGING.fullmatch(word):
            kept.append(word)
        elif kept and kept[-1].startswith(("-X", "--compiler-options", "--ptxas-options")):
            kept.pop()
    return [*(word for word in kept if word not in added), *added]


class Rewriter:
    def __init__(self, settings: dict[str, object]) -> None:
        self.tools: dict[str, str] = {}  # the real program behind each name
        self.shims = ""
        self.ccache: str | None = None
        self.torch: str | None = None
        self.cxx11_abi = True
        self.project = ""  # the folder of the setup.py that is being built
        self.compile_flags: list[str] = []
        self.gcc_flags: list[str] = []  # those that nvcc does not take
        self.link_flags: list[str] = []
        self.run_paths: dict[str, str] = {}  # by the name that follows -l
        self.serving: dict[str, list[str]] = {}
        self.symbols: str | None = None  # "all", "none", or None to leave that to the caller
        self.jobs = 0
        self.nodes: list[str] = []  # those of a Slurm allocation, which share the jobs
        self.pruner = ""  # the program that runs prune/. Its code is beside it, for ccache
        self.log = ""  # where to list the files that each command reads, as in reads.py
        vars(self).update(settings)

    def command(self, tool: str, arguments: list[str]) -> list[str]:
        if "-o" not in arguments and not any(map(os.path.isfile, arguments)):
            return [self.tools[tool], *arguments]
        linking = NOT_LINKING.isdisjoint(arguments)
        rewrite = self._nvcc if tool == "nvcc" else self._gcc
        arguments = rewrite([*arguments, *self.compile_flags], linking)
        uses_torch = self.torch and any("torch/include" in word for word in arguments)
        if self.torch and "-c" in arguments and os.environ.get("ENVBUILD_COMPAT") != "0":
            arguments = self._with_removed(tool, arguments)
        if uses_torch and not any(word.startswith(ABI_MACRO) for word in arguments):
            arguments.append(f"{ABI_MACRO}={int(self.cxx11_abi)}")
        host = self.tools["g++" if tool == "nvcc" else tool]
        if self.log and "clang" not in os.path.realpath(host):
            arguments.append(f"-Xcompiler={_AS_SPELT}" if tool == "nvcc" else _AS_SPELT)
        cache = [self.ccache] if self.ccache and "-c" in arguments else []
        return [*cache, self.tools[tool], *arguments]

    def _with_removed(self, tool: str, arguments: list[str]) -> list[str]:
        """What old code expects. The view has a copy of compat/, and keeps a list for the build."""
        view = os.path.dirname(self.shims)
        sys.path.insert(0, view)
        mend = importlib.import_module("compat.mend")
        command = mend.Compile([self.tools[tool]], arguments, self.project)
        for row in command.mend():
            with open(f"{view}/supplied", "a", encoding="utf-8") as record:
                print(row.title, file=record)
        return list(command.arguments)

    def _gcc(self, arguments: list[str], linking: bool) -> list[str]:
        arguments = [*arguments, *self.gcc_flags]
        if self.symbols == "all":
            arguments = for_debugging(arguments, "-g", "-O0")
        elif self.symbols == "none":
            arguments = [*arguments, "-g0"]
        if not linking:
            return list(arguments)
        libraries = filter(None, map(_LIBRARY.fullmatch, arguments))
        folders = [self.run_paths.get(found[1] or found[2]) for found in libraries]
        run_paths = [f"-Wl,-rpath,{folder}" for folder in dict.fromkeys(folders) if folder]
        return [*([] if "-static" in arguments else self.link_flags), *arguments, *run_paths]

    def _nvcc(self, arguments: list[str], linking: bool) -> list[str]:
        hosts, arguments = take(arguments, HOST_COMPILER_FLAGS)
        if not hosts or hosts[-1].startswith(self.shims):
            hosts = [f"{self.shims}/g++" if linking else self.tools["g++"]]
        if self.serving:
            targets, arguments = take(arguments, ("-gencode", "--generate-code"))
            narrowed = narrow_targets(targets, self.serving)
            # MAX_JOBS counts one compiler for each job.
            arguments = take(arguments, ("--threads",))[1]
            arguments += [f"-gencode={target}" for target in narrowed]
        if self.symbols == "all":
            arguments = for_debugging(arguments, "-g", "-G", "-O0")
        return [*(SHORT_NAMES.get(word, word) for word in arguments), "-ccbin", hosts[-1]]


def wait_for_slot(files: list[str]) -> int:
    """Hold one of these locks until the compiler ends, however many ninjas run at once."""
    slots = [os.open(file, os.O_RDWR | os.O_CREAT, 0o644) for file in files]
    while True:
        for number, slot in enumerate(slots):
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            except OSError:  # a file system without locks
                return os.getpid() % len(slots)
            os.set_inheritable(slot, True)
            return number
        time.sleep(0.1)


def with_variables(arguments: tuple[str, ...]) -> list[str]:
    """nvcc's flag variables as arguments, since ccache would not see them change."""
    before, after = (os.environ.pop(f"NVCC_{end}_FLAGS", "") for end in ("PREPEND", "APPEND"))
    return [*shlex.split(before), *arguments, *shlex.split(after)]


def run_logging_reads(command: list[str], tool: str, log: str, node: str = "") -> int:
    """Run a compiler or a linker, on `node` if given, and add the files that it read to `log`."""
    rules, env = f"{log}.{os.getpid()}.d", dict(os.environ)
    is_linking = tool != "nvcc" and NOT_LINKING.isdisjoint(command) and "-o" in command
    if "-c" in command and "-o" in command[:-1]:
        env["ENVBUILD_IS_LOGGED"] = "1"
        env.pop("SUNPRO_DEPENDENCIES", None)  # nvcc's, with which ccache compiles nothing
        command = ["-MD" if word == "-MMD" else word for word in command]  # it omits -isystem's
        named = take(command, ("-MF",))[0] or [word[3:] for word in command if word[:3] == "-MF"]
        if named:
            rules = named[-1]
        elif "-MD" in command:
            rules = os.path.splitext(command[command.index("-o") + 1])[0] + ".d"
            command += ["-MF", rules]
        else:
            command += ["-MD", "-MF", rules]
    elif "-c" in command and command[0].endswith("ccache"):
        command, env["SUNPRO_DEPENDENCIES"] = command[1:], f"{rules} any"
    else:  # GCC adds to this file however often nvcc runs it
        env["SUNPRO_DEPENDENCIES"] = f"{rules} any"
    read = [
        word for before, word in zip(command, command[1:]) if before not in ("-o", "-MF", "-MT")
    ]
    if is_linking:
        done = subprocess.run(
            [*command, "-Wl,--trace"], env=env, stdout=subprocess.PIPE, close_fds=False
        )
        for line in os.fsdecode(done.stdout).splitlines():
            traced = [word for word in (line, *re.split(r"[()]", line)) if os.path.isfile(word)]
            read += traced
            if not (traced or line.endswith(".o") or ": mode " in line):
                print(line)
    elif node:
        print(f"On {node}: {os.path.basename(take(command, ('-o',))[0][-1])}", flush=True)
        there = [*SRUN, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", f"--nodelist={node}"]
        done = subprocess.run(
            [*there, *command], env=env, close_fds=False, stdin=subprocess.DEVNULL
        )
    else:
        done = subprocess.run(command, env=env, close_fds=False)
    if os.path.exists(rules):
        with open(rules, "rb") as stream:
            read += prerequisites(os.fsdecode(stream.read()))
        if rules.startswith(log):
            os.unlink(rules)
    with open(log, "a+b", buffering=0) as stream:
        stream.seek(0)
        known = set(os.fsdecode(stream.read()).splitlines())
        paths = {os.path.join(os.getcwd(), word) for word in read if "\n" not in word}
        new = [path for path in paths if f"file {path}" not in known and os.path.isfile(path)]
        stream.write(os.fsencode("".join(f"file {path}\n" for path in new)))
    return done.returncode


def prerequisites(rules: str) -> list[str]:
    """The files that the rules of a makefile depend on, as compilers write them."""
    found = []
    for line in rules.replace("\\\n", " ").splitlines():
        for word in re.findall(r"(?:\\[ #]|[^ \t])+", line.partition(": ")[2]):
            found.append(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$"))
    return found


def main(settings: str, tool: str, *arguments: str) -> None:
    with open(settings, encoding="utf-8") as stream:
        rewriter = Rewriter(json.load(stream))
    command = rewriter.command(tool, with_variables(arguments) if tool == "nvcc" else [*arguments])
    node = ""
    if rewriter.jobs and "-c" in arguments and not os.environ.get("ENVBUILD_HAS_SLOT"):
        slots = [f"{rewriter.shims}/.slot{n}" for n in range(rewriter.jobs)]
        slot = wait_for_slot(slots)
        # Only in the build's own folder, which the nodes share: a probe may be in /tmp.
        is_shared = os.getcwd().startswith(os.path.dirname(rewriter.log)) and "-o" in arguments
        node = rewriter.nodes[slot % len(rewriter.nodes)] if rewriter.nodes and is_shared else ""
        os.environ.update(
            ENVBUILD_HAS_SLOT="1", ENVBUILD_SLOTS="" if rewriter.nodes else ":".join(slots)
        )
    is_pruned = rewriter.pruner and os.environ.get("ENVBUILD_PRUNE") != "0" and "-c" in arguments
    if is_pruned and any("torch/include" in word for word in command):
        if rewriter.ccache:
            extra = filter(None, [f"{rewriter.pruner}.txt", os.environ.get("CCACHE_EXTRAFILES")])
            os.environ.update(CCACHE_PREFIX=rewriter.pruner, CCACHE_EXTRAFILES=":".join(extra))
        else:
            command.insert(0, rewriter.pruner)
        os.environ.update(ENVBUILD_CCACHE=rewriter.ccache or "", ENVBUILD_PRUNE="0")
    # Otherwise ccache runs the preprocessor once more, which costs seconds with torch's headers.
    os.environ.setdefault("CCACHE_DEPEND", "1")
    os.environ["ENVBUILD_COMPAT"] = "0"  # nvcc hands g++ a file that has it all already
    if not rewriter.log or os.environ.get("ENVBUILD_IS_LOGGED"):
        os.execv(command[0], command)
    if rewriter.ccache:
        os.environ.pop("CCACHE_DISABLE", None)
    if "-c" in arguments:
        with open(rewriter.log, "ab", buffering=0) as log:
            log.write(f"compile {json.dumps([os.getcwd(), *command])}\n".encode())
    status = run_logging_reads(command, tool, rewriter.log, node)
    if status < 0:  # as it would have ended without this process in between
        os.kill(os.getpid(), -status)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
