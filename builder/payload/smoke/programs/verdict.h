// How the CUDA programs report: a line that starts with "ok: " or "wrong: ".
#pragma once

#include <cstdio>
#include <cstdlib>

#include <cuda_runtime.h>

#define WRONG(...) (std::printf("wrong: " __VA_ARGS__), std::puts(""), std::exit(1))

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::printf("CUDA error: %s (%s)\n", cudaGetErrorString(status), cudaGetErrorName(status));
    std::exit(1);
  }
}

template <typename T> T *to_device(const T *values, size_t count) {
  T *copy;
  check(cudaMalloc(&copy, count * sizeof(T)));
  check(cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}
