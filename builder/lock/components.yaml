# What a toolchain is made of, and what each origin calls it. Versions are in matrix.yaml.

# .tar.bz2, so that a fetch stage can unpack it with tar alone.
installer: micromamba >=2.3,<3

tools:
  # CMake 4 refuses the cmake_minimum_required of many extensions, and of PyTorch up to 2.7.
  packages: [ccache, "cmake >=3.27,<4", git, make, ninja, patchelf, uv >=0.8, xz]
  programs: [ccache, cmake, cpack, ctest, git, make, ninja, patchelf, uv]
  # For a conda mirror that lacks one: its makers' wheel, or else a toolchain can do without.
  wheels: {cmake: "cmake>=3.27,<4", ninja: ninja, patchelf: patchelf}
  optional: [ccache, git]

gcc: ["gxx_impl_{platform} {gcc}.*", "sysroot_{platform} {glibc}.*"]

# python_abi rules out PyPy and free-threaded builds. The newest libstdc++ serves modules from every
# GCC, whatever the host has.
python: ["python {python}.*", "python_abi {python}.* *_{abi}", libstdcxx-ng]

nvcc:
  conda: [cuda-nvcc-impl]
  conda_optional:
    [cuda-cuobjdump, cuda-cuxxfilt, cuda-driver-dev, cuda-nvml-dev, cuda-profiler-api]
  nvidia: [cuda_nvcc, cuda_cudart]
  # Before 11.8, cuda_profiler_api.h, which apex includes, comes with nvprof.
  nvidia_optional:
    [cuda_cccl, cccl, cuda_crt, libnvvm, cuda_culibos, cuda_cuobjdump, cuda_cuxxfilt,
     cuda_nvdisasm, cuda_nvml_dev, cuda_profiler_api, cuda_nvprof]
  # Extras of NVIDIA's package cuda-toolkit on PyPI.
  extra: [nvcc, nvvm, crt, cccl, cudart]
  extra_optional: [culibos, cuobjdump, cuxxfilt, nvml, profiler]
  # Before 13.2, no extra has it.
  beside_extras: ["nvidia-cuda-cuobjdump=={major}.*"]
  # No wheel has the driver's stub, with which code links where there is no driver.
  conda_beside_extras: [cuda-driver-dev]
  # Folders of a runfile beyond the names above and below. CUDA 10.2 has only the first two.
  runfile: [cuda-toolkit, cublas, cuda_thrust]

# Each comes from the CUDA origin unless one of torch's wheels, named `wheel`, brings it.
libraries:
  - {wheel: nvidia-cublas, conda: libcublas-dev, nvidia: libcublas, extra: cublas, required: yes}
  - {wheel: nvidia-cusparse, conda: libcusparse-dev, nvidia: libcusparse, extra: cusparse, required: yes}
  - {wheel: nvidia-cusolver, conda: libcusolver-dev, nvidia: libcusolver, extra: cusolver, required: yes}
  - {wheel: nvidia-curand, conda: libcurand-dev, nvidia: libcurand, extra: curand}
  - {wheel: nvidia-cufft, conda: libcufft-dev, nvidia: libcufft, extra: cufft}
  - {wheel: nvidia-nvjitlink, conda: libnvjitlink-dev, nvidia: libnvjitlink, extra: nvjitlink}
  - {wheel: nvidia-cuda-nvrtc, conda: cuda-nvrtc-dev, nvidia: cuda_nvrtc, extra: nvrtc}
  - {wheel: nvidia-cuda-cupti, conda: cuda-cupti-dev, nvidia: cuda_cupti, extra: cupti}
  - {wheel: nvidia-nvtx, conda: cuda-nvtx-dev, nvidia: cuda_nvtx, extra: nvtx}

full_toolkit:
  conda:
    [libnpp-dev, libnvjpeg-dev, libcufile-dev, libnvfatbin-dev, cuda-opencl-dev, cuda-nvprune,
     libcublas-static, libcusparse-static, libcusolver-static, libcurand-static, libcufft-static,
     libnpp-static, libnvjpeg-static, libnvjitlink-static, cuda-nvrtc-static, cuda-cupti-static]
  nvidia: [libnpp, libnvjpeg, libcufile, libnvfatbin, cuda_opencl, cuda_nvprune]
  extra: [npp, nvjpeg, cufile, nvfatbin]

# No toolkit has these, so they come from conda-forge, or from their wheels if the toolkit does.
companions:
  - {wheel: nvidia-cudnn, conda: cudnn, packages: "(lib)?cudnn(-dev)?"}
  - {wheel: nvidia-nccl, conda: nccl, packages: nccl}
# By CUDA's major version. torch's builds for CUDA 11 were nearly all made with cuDNN 8.
companion_constraints:
  10: [cudnn <9]
  11: [cudnn <9]

# The conda packages that are CUDA itself, as against the system libraries that they pull in.
cuda_packages: "cuda-(?!version).*|libcu(?!rl|ps).*|libnv.*|libnpp.*"

debuggers:
  cuda-gdb: {conda: cuda-gdb, nvidia: cuda_gdb, nvidia_needs: [ncurses, gmp, libexpat, liblzma]}
  compute-sanitizer: {conda: cuda-sanitizer-api, nvidia: cuda_sanitizer_api, extra: sanitizer}

profilers:
  nsys: {conda: nsight-compute, nvidia: nsight_systems}
  ncu: {conda: nsight-compute, nvidia: nsight_compute}
# nsys cannot write a report without these, and a small base lacks them.
nsys_libraries:
  specs: [elfutils, libcap]
  packages: [elfutils, libelf, libcap, libzlib, bzip2, liblzma, zstd]

# InfiniBand and RoCE, for NCCL in an image. The solve also brings what only their daemons need.
rdma:
  specs: [rdma-core]
  packages: [rdma-core, libnl]

python_tools: [pip, setuptools, wheel, packaging, numpy]
# These are left out, with a warning, on a Python that they have no wheel for.
python_profilers: [nvtx, py-spy, tensorboard]
# The plugin reads the traces of torch.profiler, which arrived in 1.8.1.
profiler_plugin: {requirement: torch-tb-profiler, torch: ">=1.8.1"}
# Earlier releases have one build for every CUDA, on PyPI.
torchaudio_with_variants: ">=0.10"

# conda-forge's names for what would replace the chosen torch.
torch_packages: "pytorch(-cpu|-gpu)?|libtorch|torchvision|torchaudio"

# What `import` is made quick for.
everyday_modules:
  always: [numpy, setuptools, pip._internal.commands.install]
  torch: [torch, torchvision, torch.utils.cpp_extension, torch.utils.tensorboard]

# Under `as_of`, the toolchain's own packages are no older than its torch, apart from these.
dated:
  with_the_code: [numpy, pandas, pillow, protobuf] # old packages break with their newer releases
  never: [pip, nvtx, py-spy]
