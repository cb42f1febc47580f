// Only ever preprocessed.
nvcc_is __CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ __CUDACC_VER_BUILD__;
gcc_is __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__;
