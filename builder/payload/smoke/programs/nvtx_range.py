"""nvtx_range.py NAME [COMMAND...]: three NVTX ranges, each around a pause or the command."""

import importlib.util
import subprocess
import sys
import time


def _work(command: "list[str]") -> None:
    time.sleep(0.01)
    if command:
        subprocess.run(command, check=True)


def _in_range(name: str, command: "list[str]") -> None:
    if importlib.util.find_spec("nvtx"):
        import nvtx

        with nvtx.annotate(name):
            _work(command)
    else:
        import torch

        torch.cuda.nvtx.range_push(name)
        _work(command)
        torch.cuda.nvtx.range_pop()


if __name__ == "__main__":
    for _ in range(3):
        _in_range(sys.argv[1], sys.argv[2:])
