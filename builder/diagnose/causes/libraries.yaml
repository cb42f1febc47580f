# Shared libraries that the loader cannot find, or finds in the wrong version.

cuda-library-missing:
  why: >
    The loader cannot find a CUDA library in the major version that this program was built for.
    Either it is not installed, or its folder is not on LD_LIBRARY_PATH.
  advice: >
    Install the build of that package that matches torch's CUDA, or add the library's folder to
    LD_LIBRARY_PATH. An envbuild toolchain has the libraries on the path, and needs no root.
  keep: [torch, torch_cuda, python]
  fix:
    - envbuild doctor
    - envbuild install ./toolchain {stack}
  signs:
    - match: |
        @cuda_library*.so*: @not_loaded
        [ImportError|OSError|libraries]: @cuda_library*.so*::
        @cuda_library*.so* => not found
        @cuda_library*.so* not found in the system path
        Could not [load|locate] [library |]libcudnn
        Unable to load any of {libcudnn
        Library [libcublas|libcudnn|cublas64]* is not found or cannot be loaded
        [failed to open|Failed to open] [libnvrtc-builtins|nvrtc-builtins]
        Could not [locate|find module] *[cudart64|cublas64|cudnn64|cudnn_ops|cudnn_cnn]
        couldn't find libcudart
        libNVVM cannot be found
        @cuda_library*.so*, needed by * not found
        main CUDA runtime library was not detected
        CUDA Setup failed despite GPU being available
        Required library version not found: libbitsandbytes_cuda
        libbitsandbytes_cpu.so: undefined symbol
        cannot find -l[cudart|cublas|cudnn|curand|cusparse|nccl|cufft|nvrtc]
      # TensorFlow, and torchvision's image reader, only warn and go on.
      unless: |
        [dlerror:|Could not load dynamic library|dso_loader|TF-TRT|Couldn't open CUDA library] ... .so
        dlerror: *.so*: @not_loaded
        [Failed to load image Python extension|UserWarning|NCCL INFO] ... @not_loaded
        libnccl-[net|tuner|profiler|env]*.so
        libcufile*.so*, needed by
    - match: |
        No libcudart.so found
        libcudart.so not found in any environmental path
      level: hint
      until: "[CUDA runtime path found|Possible options found for libcudart.so: {|Loading binary *_cuda]"
    - match: Cannot dlopen some GPU libraries
      level: hint
      absent: "[torch|tensorboard|transformers]"

cuda-library-conflict:
  why: >
    Two CUDA releases are mixed: LD_LIBRARY_PATH puts a system library ahead of the one that came
    with torch. The older one lacks what the newer one needs.
  advice: torch's wheels bring their own CUDA libraries, and need no LD_LIBRARY_PATH.
  fix:
    - env -u LD_LIBRARY_PATH python {program}
  explains: [abi-mismatch]
  signs:
    - match: |
        undefined symbol: [__nvJitLink|cublasLt|cublasSet|nccl|cupti]
        , version lib[nvJitLink|cublasLt|cublas|cudnn|cudart|cupti]*.so
        version lib[nvJitLink|cublasLt|cublas|cudnn]*.so* not defined in file
        cuDNN version incompatibility: PyTorch was compiled against

libstdcxx-too-old:
  seen:
    - The program needs {symbol_version} from the C++ library.
  why: >
    The libstdc++ that was loaded is older than the compiler that built this module. Usually the
    system's copy or conda's was found first, while the other is new enough.
  advice: >
    In a conda environment, update its copy and put it first. envbuild builds modules that load
    with the library that you have.
  fix:
    - conda install -c conda-forge libstdcxx-ng && export LD_LIBRARY_PATH="$CONDA_PREFIX/lib"
    - envbuild doctor
  explains: [abi-mismatch]
  signs:
    - match: |
        version '[GLIBCXX|CXXABI]_*' not found
        [GLIBCXX|CXXABI]_{n}.{n}* not defined in file libstdc++
        [@GLIBCXX_3.4.2|@GLIBCXX_3.4.3|@CXXABI_1.3.1]{n}$
        libstdc++.so.6([GLIBCXX|CXXABI]_*)* is needed
        undefined symbol: _ZSt28__throw_bad_array_new_lengthv
        undefined symbol: _ZNSt15__exception_ptr13exception_ptr[9_M_addref|10_M_release]
        undefined symbol: __cxa_call_terminate
      # DeepSpeed probes for cuFile at each start, and the linker's complaints do no harm.
      # Nor does what CMake prints of a trial run, in a line of status.
      unless: |
        libcufile.so: undefined reference ... @[GLIBCXX|CXXABI]
        -- NCCL version: ... version '[GLIBCXX|CXXABI]_

glibc-too-old:
  seen:
    - This module needs glibc {glibc_needed}.
  why: >
    It was built on a newer Linux than this one, and the C library cannot be upgraded by itself.
    A build made here, or a container, avoids that.
  fix:
    - "{rebuild_module}"
    - envbuild image
  signs:
    - match: version 'GLIBC_2.*' not found
      given: "@gpu_work"
