// Takes the place of MLIR's GPU runtime wrappers, and passes their calls on to
// the stand-in for HIP, as the real ones do to HIP.

#include <cstddef>
#include <cstdint>

extern "C" {
int hipModuleLoadData(void **module, const void *image);
int hipModuleUnload(void *module);
int hipModuleGetFunction(void **kernel, void *module, const char *name);
int hipModuleLaunchKernel(void *kernel, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned, unsigned, void *stream,
                          void **arguments, void **extra);
int hipMalloc(void **result, size_t bytes);
int hipMemsetD8Async(void *pointer, unsigned char byte, size_t bytes,
                     void *stream);
int hipFree(void *pointer);
int hipStreamSynchronize(void *stream);

void *mgpuModuleLoad(const void *image, size_t) {
  void *module = nullptr;
  hipModuleLoadData(&module, image);
  return module;
}
void *mgpuModuleLoadJIT(const void *image, int) {
  return mgpuModuleLoad(image, 0);
}
void mgpuModuleUnload(void *module) { hipModuleUnload(module); }
void *mgpuModuleGetFunction(void *module, const char *name) {
  void *kernel = nullptr;
  hipModuleGetFunction(&kernel, module, name);
  return kernel;
}
void mgpuLaunchKernel(void *kernel, intptr_t gridX, intptr_t gridY,
                      intptr_t gridZ, intptr_t blockX, intptr_t blockY,
                      intptr_t blockZ, int32_t sharedBytes, void *stream,
                      void **arguments, void **extra, size_t) {
  hipModuleLaunchKernel(kernel, gridX, gridY, gridZ, blockX, blockY, blockZ,
                        sharedBytes, stream, arguments, extra);
}
void mgpuMemset32(void *pointer, int value, size_t count, void *stream) {
  hipMemsetD8Async(pointer, value, count * sizeof value, stream);
}
void *mgpuStreamCreate() { return nullptr; }
void mgpuStreamSynchronize(void *stream) { hipStreamSynchronize(stream); }
void mgpuStreamDestroy(void *) {}

// NOLINTBEGIN(readability-identifier-naming): MLIR calls these for
// memref.alloc.
void *_mlir_memref_to_llvm_alloc(size_t bytes) {
  void *result = nullptr;
  hipMalloc(&result, bytes);
  return result;
}
void _mlir_memref_to_llvm_free(void *pointer) { hipFree(pointer); }
// NOLINTEND(readability-identifier-naming)
}
