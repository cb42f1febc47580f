// kernel start|run|overrun|events. The debugger checks find their lines by the comments.
#include <chrono>
#include <string>
#include <vector>

#include "verdict.h"

__global__ void envbuild_saxpy(int count, float scale, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    y[i] = scale * x[i] + 1.0f; // the write
  }
}

__global__ void envbuild_spin(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

// With `missing` above 0, the result's buffer is that many values too short.
static void saxpy(int count, int missing) {
  std::vector<float> x(count), y(count);
  for (int i = 0; i < count; i++) x[i] = 0.5f * i;
  float *device_x = to_device(x.data(), count);
  float *device_y = to_device(y.data(), count - missing);
  envbuild_saxpy<<<(count + 255) / 256, 256>>>(count, 3.0f, device_x, device_y);
  check(cudaGetLastError());
  check(cudaMemcpy(y.data(), device_y, (count - missing) * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < count - missing; i++) {
    float expected = 3.0f * x[i] + 1.0f;
    if (y[i] != expected) WRONG("value %d is %g on the GPU and %g on the CPU", i, y[i], expected);
  }
  std::printf("ok: %d values equal the CPU's\n", count - missing);
}

static void events() {
  const long long cycles = 100000000;
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  envbuild_spin<<<1, 1>>>(1);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  auto before = std::chrono::steady_clock::now();
  check(cudaEventRecord(start));
  envbuild_spin<<<1, 1>>>(cycles);
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  std::chrono::duration<double, std::milli> wall = std::chrono::steady_clock::now() - before;
  float timed;
  check(cudaEventElapsedTime(&timed, start, stop));
  // No GPU runs at 10 GHz, and the events lie inside the wall clock's span, however busy it is.
  if (timed < cycles / 1e7 || timed > wall.count() * 1.05 + 1) {
    WRONG("the events give %.2f ms, and the wall clock %.2f ms", timed, wall.count());
  }
  std::printf("ok: %.2f ms by events, %.2f ms by the wall clock\n", timed, wall.count());
}

int main(int argc, char **argv) {
  int count = 1000;
  std::string mode = argc > 1 ? argv[1] : "run"; // the host stop
  if (mode == "start") std::puts("ok: the program starts");
  if (mode == "run") saxpy(count, 0);
  if (mode == "overrun") saxpy(count, 1);
  if (mode == "events") events();
}
