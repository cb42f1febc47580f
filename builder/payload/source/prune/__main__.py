"""Runs as `python FOLDER COMPILER ARGUMENTS`, where ccache has no object for that command.

With `--file NAME LIBRARIES`, it is the step of such a compile that prunes a preprocessor's output.
"""

import gc
import importlib
import signal
import sys
from pathlib import Path

gc.disable()
signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.path[0] = str(Path(__file__).absolute().parents[1])
if sys.argv[1] == "--file":
    importlib.import_module("prune.file").prune(Path(sys.argv[2]), tuple(sys.argv[3:]))
else:
    importlib.import_module("prune.compile").main(*sys.argv[1:])
