#include "Runtime/Gpu.h"

#include <cstring>
#include <dlfcn.h>

using namespace mlir::pcf::runtime;

namespace {
class Hip final : public Gpu {
public:
  explicit Hip(void *library) : Gpu(Kind::Hip, library) {}

private:
  /// The parts of `hipDeviceProp_tR0600`, whose layout its name fixes.
  struct alignas(8) Properties {
    char before[1160], architecture[256], after[56];
  };

  Result<std::string> attach() override {
    int device = 0;
    Properties properties{};
    if (std::optional<Error> error = getDevice(&device))
      return *error;
    if (std::optional<Error> error = getProperties(&properties, device))
      return *error;
    // As in gfx942:sramecc+:xnack-. Our code runs with any such features.
    return std::string(properties.architecture,
                       std::strcspn(properties.architecture, ":"));
  }

  Entry<int *> getDevice{this, "hipGetDevice"};
  Entry<Properties *, int> getProperties{this, "hipGetDevicePropertiesR0600"};
};

class Cuda final : public Gpu {
public:
  explicit Cuda(void *library) : Gpu(Kind::Cuda, library) {}

  std::optional<Error> allowSharedBytes(void *kernel,
                                        int bytes) const override {
    constexpr int kMaxDynamicSharedBytes = 8;
    return setKernelAttribute(kernel, kMaxDynamicSharedBytes, bytes);
  }

  std::optional<Error> enter() const override {
    void *current = nullptr;
    std::optional<Error> error = getContext(&current);
    return error || current ? error : setContext(context);
  }

private:
  /// A thread without a context gets the first device's, as with CUDA's own
  /// runtime. Like that one, we keep it until the process ends.
  Result<std::string> attach() override {
    constexpr int kMajor = 75, kMinor = 76;
    std::optional<Error> error = getContext(&context);
    if (!error && !context)
      error = retainContext(&context, 0);
    if (error)
      return *error;
    int device = 0, major = 0, minor = 0;
    for (const std::optional<Error> &failure :
         {enter(), getDevice(&device), getAttribute(&major, kMajor, device),
          getAttribute(&minor, kMinor, device)})
      if (failure)
        return *failure;
    return "sm_" + std::to_string(10 * major + minor);
  }

  void *context = nullptr;
  Entry<void **> getContext{this, "cuCtxGetCurrent"};
  Entry<void *> setContext{this, "cuCtxSetCurrent"};
  Entry<void **, int> retainContext{this, "cuDevicePrimaryCtxRetain"};
  Entry<int *> getDevice{this, "cuCtxGetDevice"};
  Entry<int *, int, int> getAttribute{this, "cuDeviceGetAttribute"};
  Entry<void *, int, int> setKernelAttribute{this, "cuFuncSetAttribute"};
};
} // namespace

template <typename Driver>
static Result<std::unique_ptr<Gpu>>
load(std::initializer_list<const char *> files, const std::string &what,
     const std::string &remedy) {
  // A host's own streams and buffers belong to the version that it has loaded.
  for (const char *file : files)
    if (void *library = dlopen(file, RTLD_NOW | RTLD_NOLOAD))
      return std::unique_ptr<Gpu>(std::make_unique<Driver>(library));
  std::string reasons;
  for (const char *file : files) {
    if (void *library = dlopen(file, RTLD_NOW))
      return std::unique_ptr<Gpu>(std::make_unique<Driver>(library));
    reasons += std::string(reasons.empty() ? "" : "; ") + dlerror();
  }
  return Error{"cannot load " + what + " (" + reasons + "); " + remedy};
}

void *Gpu::resolve(const char *name) {
  void *function = dlsym(library, name);
  if (!function && !missing)
    missing = name;
  return function;
}

std::optional<Error> Gpu::check(const char *name, int status) const {
  if (!status)
    return std::nullopt;
  const char *text = nullptr;
  describeStatus.function(status, &text);
  return Error{std::string(name) + " failed with " + std::to_string(status) +
               ": " + (text ? text : "an unknown error")};
}

std::string_view Gpu::getDriverName(const std::string &target) {
  return target.starts_with("sm_") ? "cuda" : "hip";
}

Result<std::unique_ptr<Gpu>> Gpu::open(const std::string &target) {
  auto loaded = getDriverName(target) == "cuda"
                    ? load<Cuda>({"libcuda.so.1"}, "the CUDA driver",
                                 "install NVIDIA's driver, 525 or newer")
                    : load<Hip>({"libamdhip64.so.7", "libamdhip64.so.6"},
                                "the HIP runtime",
                                "install ROCm 6 or 7, and put its libraries on "
                                "LD_LIBRARY_PATH");
  if (!loaded)
    return loaded;
  std::unique_ptr<Gpu> gpu = std::move(*loaded);
  if (gpu->missing)
    return Error{"the GPU's runtime lacks " + std::string(gpu->missing) +
                 "; install a newer one"};

  int devices = 0;
  std::optional<Error> error = gpu->initialize(0);
  if (!error)
    error = gpu->countDevices(&devices);
  if (error || !devices)
    return Error{
        "no GPU was found" + (error ? " (" + error->message + ")" : "") +
        "; check that its driver is loaded, and that you may open the device"};
  Result<std::string> found = gpu->attach();
  if (!found)
    return found.error();
  if (*found != target)
    return Error{"the binary is for " + target + ", but the GPU is a " +
                 *found + "; compile with --target=" + *found};
  return gpu;
}
