// A torch extension with a kernel of its own and a call to cuBLAS.
#include <c10/util/Half.h>

__global__ void envbuild_add_half(int count, float *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += static_cast<float>(c10::Half(0.5f));
}

// nvcc parses the rest once for the host. Doing so again for each architecture proves no more.
#ifndef __CUDA_ARCH__
#include <ATen/cuda/CUDAContext.h>
#include <cublas_v2.h>
#include <torch/extension.h>

// a @ b + 0.5, for square float matrices.
at::Tensor product_plus_half(at::Tensor a, at::Tensor b) {
  TORCH_CHECK(a.is_cuda() && b.is_cuda(), "expected CUDA tensors");
  const int n = a.size(0);
  const float one = 1, zero = 0;
  at::Tensor c = at::empty_like(a);
  cublasStatus_t status =
      cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one,
                  b.data_ptr<float>(), n, a.data_ptr<float>(), n, &zero, c.data_ptr<float>(), n);
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS, "cublasSgemm failed");
  cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  envbuild_add_half<<<(n * n + 255) / 256, 256, 0, stream>>>(n * n, c.data_ptr<float>());
  AT_CUDA_CHECK(cudaGetLastError());
  return c;
}

// Needs no GPU. A tensor and a call into cuBLAS cross the library boundaries, which proves the ABI.
at::Tensor times_cublas_major(at::Tensor values) {
  int major = 0;
  cublasGetProperty(MAJOR_VERSION, &major);
  return values * major;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("product_plus_half", &product_plus_half);
  module.def("times_cublas_major", &times_cublas_major);
}
#endif
