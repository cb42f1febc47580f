#include <torch/extension.h>

template <typename T>
__global__ void magnitude(T* values) {
  values[threadIdx.x] = abs(values[threadIdx.x]);
}

torch::Tensor doubled(torch::Tensor values) {
  TORCH_CHECK(values.dim() == 1, "it has ", values.dim(), " dimensions");
  if (values.is_cuda()) {
    AT_DISPATCH_FLOATING_TYPES(values.scalar_type(), "magnitude", [&] {
      magnitude<<<1, values.numel()>>>(values.data_ptr<scalar_t>());
    });
  }
  return values + values * torch::ones_like(values);
}
