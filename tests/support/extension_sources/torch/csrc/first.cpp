int third();

extern "C" int from_submodule() { return third(); }

extern "C" int debug_cuda() { return DEBUG_CUDA; }

// GCC warns of this, as GCC 12 does of its own AVX-512 headers.
extern "C" int undefined_value() {
  int value;
  return value;
}
