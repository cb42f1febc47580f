// peer DEVICE...: copies a pattern between each ordered pair, and compares what arrives.
#include <vector>

#include "verdict.h"

static const size_t COUNT = 1 << 20;

static bool copy(int from, int to, unsigned seed) {
  std::vector<unsigned> sent(COUNT), received(COUNT);
  for (size_t i = 0; i < COUNT; i++) sent[i] = i * 2654435761u + seed;
  int direct = 0;
  if (from != to) check(cudaDeviceCanAccessPeer(&direct, from, to));
  check(cudaSetDevice(to));
  unsigned *target = to_device(received.data(), COUNT);
  check(cudaSetDevice(from));
  unsigned *source = to_device(sent.data(), COUNT);
  if (direct) check(cudaDeviceEnablePeerAccess(to, 0));
  check(cudaMemcpyPeer(target, to, source, from, COUNT * sizeof(unsigned)));
  check(cudaDeviceSynchronize());
  if (direct) check(cudaDeviceDisablePeerAccess(to));
  check(cudaFree(source));
  check(cudaSetDevice(to));
  check(cudaMemcpy(received.data(), target, COUNT * sizeof(unsigned), cudaMemcpyDeviceToHost));
  check(cudaFree(target));
  if (received != sent) WRONG("the copy from GPU %d to GPU %d arrived changed", from, to);
  return direct;
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    check(cudaSetDevice(std::atoi(argv[i])));
    check(cudaFree(nullptr)); // makes the context, which is slow and is no transfer
  }
  std::puts("transfer starts");
  std::fflush(stdout);
  int copies = 0, direct = 0;
  for (int from = 1; from < argc; from++) {
    for (int to = 1; to < argc; to++) {
      if (from != to) direct += copy(std::atoi(argv[from]), std::atoi(argv[to]), ++copies);
    }
  }
  std::printf("ok: %d copies intact: %d direct, %d through the host\n", copies, direct,
              copies - direct);
}
