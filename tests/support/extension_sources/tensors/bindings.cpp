#include <torch/extension.h>

torch::Tensor doubled(torch::Tensor values);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("doubled", &doubled);
  // Each result needs a type_caster of its own, which nothing here names.
  module.def("facts", [](torch::Tensor values) {
    return std::make_tuple(values.sizes(), values.device(), abs(-0.5));
  });
}
