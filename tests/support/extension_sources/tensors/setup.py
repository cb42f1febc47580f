from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="tensors",
    version="1.0",
    ext_modules=[CUDAExtension("tensors", ["bindings.cpp", "kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
