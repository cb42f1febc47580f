// cublas start|run. "start" calls into the library and needs no GPU.
#include <string>
#include <vector>

#include <cublas_v2.h>

#include "verdict.h"

static void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    std::printf("cuBLAS error: status %d\n", static_cast<int>(status));
    std::exit(1);
  }
}

// Small whole numbers keep every sum exact, in any order of addition.
static void multiply() {
  const int n = 64;
  const float one = 1, zero = 0;
  std::vector<float> a(n * n), b(n * n), c(n * n);
  for (int i = 0; i < n * n; i++) a[i] = i % 11 - 3, b[i] = i % 5 - 1;
  cublasHandle_t handle;
  check(cublasCreate(&handle));
  float *device_c = to_device(c.data(), c.size());
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, to_device(a.data(), a.size()),
                    n, to_device(b.data(), b.size()), n, &zero, device_c, n));
  check(cudaMemcpy(c.data(), device_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n * n; i++) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i % n + k * n] * b[k + i / n * n];
    if (c[i] != sum) WRONG("cublasSgemm gives %g where the CPU gives %g", c[i], sum);
  }
  std::puts("ok: cublasSgemm equals the CPU");
}

int main(int argc, char **argv) {
  int major, minor;
  check(cublasGetProperty(MAJOR_VERSION, &major));
  check(cublasGetProperty(MINOR_VERSION, &minor));
  if (argc > 1 && std::string(argv[1]) == "run") {
    multiply();
  } else {
    std::printf("ok: links and loads cuBLAS %d.%d\n", major, minor);
  }
}
