#include "Runtime/Gpu.h"

#include <array>
#include <cstring>
#include <dlfcn.h>

using namespace mlir::pcf::runtime;

namespace {
class Hip final : public Gpu {
public:
  static constexpr std::array kLibraries{"libamdhip64.so.7",
                                         "libamdhip64.so.6"};

  explicit Hip(void *library) : Gpu(library) {}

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
} // namespace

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

std::string_view Gpu::getDriverName(const std::string &) { return "hip"; }

Result<std::unique_ptr<Gpu>> Gpu::open(const std::string &target) {
  std::unique_ptr<Gpu> gpu;
  std::string reasons;
  for (const char *name : Hip::kLibraries) {
    if (void *library = dlopen(name, RTLD_NOW)) {
      gpu = std::make_unique<Hip>(library);
      break;
    }
    reasons += std::string(reasons.empty() ? "" : "; ") + dlerror();
  }
  if (!gpu)
    return Error{
        "cannot load the HIP runtime (" + reasons +
        "); install ROCm 6 or 7, and put its libraries on LD_LIBRARY_PATH"};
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
