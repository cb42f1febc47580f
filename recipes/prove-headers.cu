// Is only preprocessed: the CUDA headers that an extension reaches through torch's must be there.
#include <cuda_fp16.h>
#include <thrust/complex.h>

#ifdef WITH_TORCH
#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#endif
