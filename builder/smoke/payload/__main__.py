"""`python builder/smoke/payload` runs the smoke checks, which are in builder/payload."""

import runpy
import sys
from pathlib import Path

del sys.path[0]
runpy.run_path(str(Path(__file__).resolve().parents[2] / "payload"), run_name="__main__")
