// A GPU's driver, loaded when it is needed, so that nothing links it.

#ifndef PCF_RUNTIME_GPU_H
#define PCF_RUNTIME_GPU_H

#include "Runtime/Binding.h"

#include <memory>
#include <optional>

namespace mlir::pcf::runtime {

/// Something of the driver's, which is given back with its last owner.
using Handle = std::shared_ptr<void>;

/// The driver of the calling thread's current device.
class Gpu {
public:
  enum class Kind : uint8_t { Hip, Cuda };

  /// One of the driver's functions.
  template <typename... Arguments>
  class Entry {
  public:
    Entry(Gpu *gpu, const char *name) : Entry(gpu, name, name) {}
    Entry(Gpu *gpu, const char *inHip, const char *inCuda)
        : gpu(gpu), name(gpu->kind == Kind::Hip ? inHip : inCuda),
          function(
              reinterpret_cast<int (*)(Arguments...)>(gpu->resolve(name))) {}

    [[nodiscard]] std::optional<Error>
    operator()(Arguments... arguments) const {
      return gpu->check(name, function(arguments...));
    }

  private:
    friend Gpu;
    const Gpu *gpu;
    const char *name;
    int (*function)(Arguments...);
  };

  /// Opens the driver that runs code for `target`, and checks that the device
  /// is of that kind.
  static Result<std::unique_ptr<Gpu>> open(const std::string &target);
  /// The name of that driver, as `--device` has it.
  static std::string_view getDriverName(const std::string &target);

  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  virtual ~Gpu() = default;

  /// Calls `create`, whose first argument is its result.
  template <typename... Arguments>
  static Result<Handle> make(const Entry<void **, Arguments...> &create,
                             const Entry<void *> &destroy,
                             std::type_identity_t<Arguments>... arguments) {
    void *made = nullptr;
    if (std::optional<Error> error = create(&made, arguments...))
      return *error;
    return Handle(made, destroy.function);
  }

  /// Lets a kernel be launched with so much shared memory.
  virtual std::optional<Error> allowSharedBytes(void *kernel, int bytes) const {
    return std::nullopt;
  }
  struct alignas(64) EncodedMap {
    std::array<std::byte, 128> bytes{};
  };
  /// What a kernel takes for a view of `buffer`.
  virtual Result<EncodedMap> encode(const TileView &view, void *buffer) const {
    return Error{"this driver has no tile maps"};
  }
  virtual std::optional<Error> launch(void *kernel, const Launch &launch,
                                      const std::array<int64_t, 3> &grid,
                                      void *stream, void **arguments) const;
  /// Makes the device that was current when the driver was opened the calling
  /// thread's, for as long as the handle lives.
  virtual Result<Handle> enter() const = 0;

protected:
  Gpu(Kind kind, void *library) : kind(kind), library(library) {}

  /// Makes sure that the thread has a device, and gives the name of its target.
  virtual Result<std::string> attach() = 0;

  /// A function that only some kernels need, or null.
  template <typename Function>
  Function *findOptional(const char *name) const {
    return reinterpret_cast<Function *>(findSymbol(name));
  }
  std::optional<Error> check(const char *name, int status) const;

private:
  void *findSymbol(const char *name) const;
  void *resolve(const char *name);

  Kind kind;
  /// It is never closed: drivers leave threads and exit handlers behind.
  void *library;
  /// The first function that the library lacks.
  const char *missing = nullptr;

  Entry<unsigned> initialize{this, "hipInit", "cuInit"};
  Entry<int *> countDevices{this, "hipGetDeviceCount", "cuDeviceGetCount"};
  Entry<int, const char **> describeStatus{this, "hipDrvGetErrorString",
                                           "cuGetErrorString"};

public:
  Entry<void **, const void *> loadModule{this, "hipModuleLoadData",
                                          "cuModuleLoadData"};
  Entry<void *> unloadModule{this, "hipModuleUnload", "cuModuleUnload"};
  Entry<void **, void *, const char *> getKernel{this, "hipModuleGetFunction",
                                                 "cuModuleGetFunction"};
  Entry<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        unsigned, void *, void **, void **>
      launchKernel{this, "hipModuleLaunchKernel", "cuLaunchKernel"};

  Entry<void **, size_t> allocate{this, "hipMalloc", "cuMemAlloc_v2"};
  Entry<void *> free{this, "hipFree", "cuMemFree_v2"};
  Entry<void **, size_t, void *> allocateOnStream{this, "hipMallocAsync",
                                                  "cuMemAllocAsync"};
  Entry<void *, void *> freeOnStream{this, "hipFreeAsync", "cuMemFreeAsync"};
  Entry<void *, void *, size_t> upload{this, "hipMemcpyHtoD",
                                       "cuMemcpyHtoD_v2"};
  Entry<void *, void *, size_t> download{this, "hipMemcpyDtoH",
                                         "cuMemcpyDtoH_v2"};
  Entry<void *, unsigned char, size_t, void *> fill{this, "hipMemsetD8Async",
                                                    "cuMemsetD8Async"};

  Entry<void **, unsigned> createStream{this, "hipStreamCreateWithFlags",
                                        "cuStreamCreate"};
  Entry<void *> destroyStream{this, "hipStreamDestroy", "cuStreamDestroy_v2"};
  Entry<void *> awaitStream{this, "hipStreamSynchronize",
                            "cuStreamSynchronize"};

  Entry<void **, unsigned> createEvent{this, "hipEventCreateWithFlags",
                                       "cuEventCreate"};
  Entry<void *> destroyEvent{this, "hipEventDestroy", "cuEventDestroy_v2"};
  Entry<void *, void *> recordEvent{this, "hipEventRecord", "cuEventRecord"};
  Entry<float *, void *, void *> getMilliseconds{this, "hipEventElapsedTime",
                                                 "cuEventElapsedTime"};

  Entry<void *, int> beginCapture{this, "hipStreamBeginCapture",
                                  "cuStreamBeginCapture_v2"};
  Entry<void *, void **> endCapture{this, "hipStreamEndCapture",
                                    "cuStreamEndCapture"};
  Entry<void *> destroyGraph{this, "hipGraphDestroy", "cuGraphDestroy"};
  Entry<void **, void *, unsigned long long> createReplay{
      this, "hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags"};
  Entry<void *> destroyReplay{this, "hipGraphExecDestroy",
                              "cuGraphExecDestroy"};
  Entry<void *, void *> launchReplay{this, "hipGraphLaunch", "cuGraphLaunch"};
};

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_GPU_H
