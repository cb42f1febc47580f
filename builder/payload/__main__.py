"""Runs as `python FOLDER [source|audit] ARGUMENTS`, whatever the folder is called.

With neither word, it runs the smoke checks.
"""

import sys

if sys.version_info < (3, 7):  # noqa: UP036
    sys.exit("error: this needs Python 3.7 or later.")

import importlib
import types
from pathlib import Path

sys.dont_write_bytecode = not getattr(sys, "pycache_prefix", None)
folder = Path(__file__).resolve().parent
sys.path[:] = [entry for entry in sys.path if entry and Path(entry).resolve() != folder]

package = sys.modules["envbuild_payload"] = types.ModuleType("envbuild_payload")
package.__path__ = [str(folder)]
program = sys.argv.pop(1) if sys.argv[1:2] in (["source"], ["audit"]) else "smoke"
sys.exit(importlib.import_module(f"envbuild_payload.{program}.command").main(sys.argv[1:]))
