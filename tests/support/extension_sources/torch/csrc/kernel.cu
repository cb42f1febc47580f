#include <cudnn.h>
#include <nccl.h>

__global__ void fill(float* values) { values[threadIdx.x] = 1; }

extern "C" int device_asserts() {
#ifdef TORCH_USE_CUDA_DSA
  return 1;
#else
  return 0;
#endif
}

extern "C" int runtime_version() {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return CUDART_VERSION;
}

extern "C" int cudnn_version() { return CUDNN_MAJOR * 100 + CUDNN_MINOR; }

extern "C" int nccl_version() {
  int version = 0;
  ncclGetVersion(&version);
  return version == NCCL_VERSION_CODE ? version : -1;
}
