"""build_extension.py FOLDER: builds extension.cu the way that `pip install` builds one."""

import os
import shutil
import sys
from pathlib import Path


def main(folder: Path) -> None:
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension

    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("extension.cu"), folder / "extension.cu")
    os.chdir(folder)
    setup(
        name="envbuild_extension",
        ext_modules=[CUDAExtension("envbuild_extension", ["extension.cu"], libraries=["cublas"])],
        cmdclass={"build_ext": BuildExtension},
        script_args=["build_ext", "--inplace"],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
