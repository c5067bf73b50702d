#include "Runtime/Gpu.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstring>
#include <dlfcn.h>

using namespace mlir::pcf::runtime;

namespace {
class Hip final : public Gpu {
public:
  explicit Hip(void *library) : Gpu(Kind::Hip, library) {}

  Result<Handle> enter() const override {
    int current = 0;
    std::optional<Error> error = getDevice(&current);
    if (!error && current == device)
      return Handle();
    if (!error)
      error = setDevice(device);
    if (error)
      return *error;
    return Handle(nullptr, [=, this](void *) { (void)setDevice(current); });
  }

private:
  /// The parts of `hipDeviceProp_tR0600`, whose layout its name fixes.
  struct alignas(8) Properties {
    char before[1160], architecture[256], after[56];
  };

  Result<std::string> attach() override {
    Properties properties{};
    if (std::optional<Error> error = getDevice(&device))
      return *error;
    if (std::optional<Error> error = getProperties(&properties, device))
      return *error;
    // As in gfx942:sramecc+:xnack-. Our code runs with any such features.
    return std::string(properties.architecture,
                       std::strcspn(properties.architecture, ":"));
  }

  int device = 0;
  Entry<int *> getDevice{this, "hipGetDevice"};
  Entry<int> setDevice{this, "hipSetDevice"};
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

  Result<Handle> enter() const override {
    void *current = nullptr;
    std::optional<Error> error = getContext(&current);
    if (!error && current != context)
      error = setContext(context);
    if (error)
      return *error;
    if (!current || current == context)
      return Handle();
    return Handle(current, [this](void *other) { (void)setContext(other); });
  }

  Result<EncodedMap> encode(const TileView &view, void *buffer) const override {
    constexpr int kPromote128Bytes = 2;
    EncodedMap map;
    if (!encodeTiled)
      return Error{
          "the driver lacks cuTensorMapEncodeTiled; install a newer one"};
    // Its lists have the innermost dimension first.
    std::vector<uint64_t> sizes(view.sizes.rbegin(), view.sizes.rend()),
        strides(view.strides.rbegin(), view.strides.rend());
    // The driver refuses an empty view. Kernels make no copy of one.
    std::ranges::replace(sizes, 0, 1);
    for (uint64_t &stride : strides)
      stride *= view.elementBytes;
    std::vector<uint32_t> box(view.box.rbegin(), view.box.rend()),
        steps(box.size(), 1);
    // Unsigned integers of 1, 2, 4 and 8 bytes have the codes 0, 1, 2 and 4.
    int status = encodeTiled(
        &map, static_cast<int>(view.elementBytes / 2), box.size(),
        static_cast<std::byte *>(buffer) + view.offset * view.elementBytes,
        sizes.data(), strides.data() + 1, box.data(), steps.data(), 0,
        std::countr_zero<uint64_t>(box.front() * view.elementBytes / 16),
        kPromote128Bytes, 0);
    if (std::optional<Error> error = check("cuTensorMapEncodeTiled", status))
      return *error;
    return map;
  }

  std::optional<Error> launch(void *kernel, const Launch &launch,
                              const std::array<int64_t, 3> &grid, void *stream,
                              void **arguments) const override {
    if (!launch.isEarly || !launchWithAttributes)
      return Gpu::launch(kernel, launch, grid, stream, arguments);
    constexpr int kProgrammaticSerialization = 6;
    LaunchAttribute early{kProgrammaticSerialization, {1}};
    LaunchConfig config{.sharedBytes =
                            static_cast<unsigned>(launch.dynamicSharedBytes),
                        .stream = stream,
                        .attributes = &early,
                        .count = 1};
    std::ranges::copy(grid, config.grid);
    std::ranges::copy(launch.block, config.block);
    return check("cuLaunchKernelEx",
                 launchWithAttributes(&config, kernel, arguments, nullptr));
  }

private:
  /// `CUlaunchAttribute` and `CUlaunchConfig`.
  struct LaunchAttribute {
    int id;
    alignas(8) int value[16];
  };
  struct LaunchConfig {
    unsigned grid[3], block[3], sharedBytes;
    void *stream;
    LaunchAttribute *attributes;
    unsigned count;
  };
  using EncodeTiled = int(EncodedMap *, int, uint32_t, void *, const uint64_t *,
                          const uint64_t *, const uint32_t *, const uint32_t *,
                          int, int, int, int);
  using LaunchWithAttributes = int(const LaunchConfig *, void *, void **,
                                   void **);

  /// A thread without a context gets the first device's, as with CUDA's own
  /// runtime. Like that one, we keep it until the process ends.
  Result<std::string> attach() override {
    constexpr int kMajor = 75, kMinor = 76;
    std::optional<Error> error = getContext(&context);
    if (!error && !context) {
      error = retainContext(&context, 0);
      if (!error)
        error = setContext(context);
    }
    if (error)
      return *error;
    int device = 0, major = 0, minor = 0;
    for (const std::optional<Error> &failure :
         {getDevice(&device), getAttribute(&major, kMajor, device),
          getAttribute(&minor, kMinor, device)})
      if (failure)
        return *failure;
    return "sm_" + std::to_string(10 * major + minor);
  }

  void *context = nullptr;
  EncodeTiled *encodeTiled =
      findOptional<EncodeTiled>("cuTensorMapEncodeTiled");
  LaunchWithAttributes *launchWithAttributes =
      findOptional<LaunchWithAttributes>("cuLaunchKernelEx");
  Entry<void **> getContext{this, "cuCtxGetCurrent"};
  Entry<void *> setContext{this, "cuCtxSetCurrent"};
  Entry<void **, int> retainContext{this, "cuDevicePrimaryCtxRetain"};
  Entry<int *> getDevice{this, "cuCtxGetDevice"};
  Entry<int *, int, int> getAttribute{this, "cuDeviceGetAttribute"};
  Entry<void *, int, int> setKernelAttribute{this, "cuFuncSetAttribute"};
};
} // namespace

/// HIP compiles with an LLVM of its own. Beside ours it must bind to its own
/// symbols first, or it would call our templates on its objects. Sanitizers
/// forbid that.
static int getBinding() {
  bool hasLlvm = dlsym(RTLD_DEFAULT, "LLVMContextCreate");
  bool isSanitized = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace");
  return RTLD_NOW | (hasLlvm && !isSanitized ? RTLD_DEEPBIND : 0);
}

/// HIP opens its compiler when it first needs it, and would not bind it so.
static void openCompiler(void *hip) {
  std::array<char, PATH_MAX> folder{};
  if (getBinding() == RTLD_NOW ||
      dlinfo(hip, RTLD_DI_ORIGIN, folder.data()) != 0)
    return;
  for (const char *file : {"/libamd_comgr.so.3", "/libamd_comgr.so.2"})
    if (dlopen((folder.data() + std::string(file)).c_str(), getBinding()))
      return;
}

static Result<void *> openLibrary(std::initializer_list<const char *> files,
                                  int flags, const std::string &what,
                                  const std::string &remedy) {
  // A host's own streams and buffers belong to the version that it has loaded.
  for (const char *file : files)
    if (void *library = dlopen(file, RTLD_NOW | RTLD_NOLOAD))
      return library;
  std::string reasons;
  for (const char *file : files) {
    if (void *library = dlopen(file, flags))
      return library;
    reasons += std::string(reasons.empty() ? "" : "; ") + dlerror();
  }
  return Error{"cannot load " + what + " (" + reasons + "); " + remedy};
}

static Result<std::unique_ptr<Gpu>> loadCuda() {
  Result<void *> library =
      openLibrary({"libcuda.so.1"}, RTLD_NOW, "the CUDA driver",
                  "install NVIDIA's driver, 525 or newer");
  if (!library)
    return library.error();
  return std::unique_ptr<Gpu>(std::make_unique<Cuda>(*library));
}

static Result<std::unique_ptr<Gpu>> loadHip() {
  Result<void *> library = openLibrary(
      {"libamdhip64.so.7", "libamdhip64.so.6"}, getBinding(), "the HIP runtime",
      "install ROCm 6 or 7, and put its libraries on LD_LIBRARY_PATH");
  if (!library)
    return library.error();
  openCompiler(*library);
  return std::unique_ptr<Gpu>(std::make_unique<Hip>(*library));
}

std::optional<Error> Gpu::launch(void *kernel, const Launch &launch,
                                 const std::array<int64_t, 3> &grid,
                                 void *stream, void **arguments) const {
  const std::array<int64_t, 3> &block = launch.block;
  return launchKernel(kernel, grid[0], grid[1], grid[2], block[0], block[1],
                      block[2], launch.dynamicSharedBytes, stream, arguments,
                      nullptr);
}

void *Gpu::findSymbol(const char *name) const { return dlsym(library, name); }

void *Gpu::resolve(const char *name) {
  void *function = findSymbol(name);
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
  auto loaded = getDriverName(target) == "cuda" ? loadCuda() : loadHip();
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
