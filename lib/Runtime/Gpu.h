// A GPU's driver, loaded when it is needed, so that nothing links it.

#ifndef PCF_RUNTIME_GPU_H
#define PCF_RUNTIME_GPU_H

#include "Runtime/Result.h"

#include <memory>
#include <optional>

namespace mlir::pcf::runtime {

/// Something of the driver's, which is given back with its last owner.
using Handle = std::shared_ptr<void>;

/// The driver of the calling thread's current device.
class Gpu {
public:
  /// One of the driver's functions.
  template <typename... Arguments>
  class Entry {
  public:
    Entry(Gpu *gpu, const char *name)
        : gpu(gpu), name(name),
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

protected:
  explicit Gpu(void *library) : library(library) {}

  /// Makes sure that the thread has a device, and gives the name of its target.
  virtual Result<std::string> attach() = 0;

private:
  void *resolve(const char *name);
  std::optional<Error> check(const char *name, int status) const;

  /// It is never closed: drivers leave threads and exit handlers behind.
  void *library;
  /// The first function that the library lacks.
  const char *missing = nullptr;

  Entry<unsigned> initialize{this, "hipInit"};
  Entry<int *> countDevices{this, "hipGetDeviceCount"};
  Entry<int, const char **> describeStatus{this, "hipDrvGetErrorString"};

public:
  Entry<void **, const void *> loadModule{this, "hipModuleLoadData"};
  Entry<void *> unloadModule{this, "hipModuleUnload"};
  Entry<void **, void *, const char *> getKernel{this, "hipModuleGetFunction"};
  Entry<void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        unsigned, void *, void **, void **>
      launchKernel{this, "hipModuleLaunchKernel"};

  Entry<void **, size_t> allocate{this, "hipMalloc"};
  Entry<void *> free{this, "hipFree"};
  Entry<void **, size_t, void *> allocateOnStream{this, "hipMallocAsync"};
  Entry<void *, void *> freeOnStream{this, "hipFreeAsync"};
  Entry<void *, void *, size_t> upload{this, "hipMemcpyHtoD"};
  Entry<void *, void *, size_t> download{this, "hipMemcpyDtoH"};
  Entry<void *, unsigned char, size_t, void *> fill{this, "hipMemsetD8Async"};

  Entry<void **, unsigned> createStream{this, "hipStreamCreateWithFlags"};
  Entry<void *> destroyStream{this, "hipStreamDestroy"};
  Entry<void *> awaitStream{this, "hipStreamSynchronize"};

  Entry<void **, unsigned> createEvent{this, "hipEventCreateWithFlags"};
  Entry<void *> destroyEvent{this, "hipEventDestroy"};
  Entry<void *, void *> recordEvent{this, "hipEventRecord"};
  Entry<float *, void *, void *> getMilliseconds{this, "hipEventElapsedTime"};

  Entry<void *, int> beginCapture{this, "hipStreamBeginCapture"};
  Entry<void *, void **> endCapture{this, "hipStreamEndCapture"};
  Entry<void *> destroyGraph{this, "hipGraphDestroy"};
  Entry<void **, void *, unsigned long long> createReplay{
      this, "hipGraphInstantiateWithFlags"};
  Entry<void *> destroyReplay{this, "hipGraphExecDestroy"};
  Entry<void *, void *> launchReplay{this, "hipGraphLaunch"};
};

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_GPU_H
