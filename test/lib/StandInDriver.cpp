// Takes the place of HIP's library or CUDA's, and prints the calls that it
// gets, by HIP's names where it has them. Its memory is the host's, and its
// kernels copy their first buffer to their last.
//
// HIP_CHIP names the device, or is "none". HIP_FAIL names a call that fails.
// HIP_ARGS has a word for each launch, with a letter for each argument: p for a
// pointer or a tile map, i for an i64, and f for an f32. The kernels of the
// module with the number HIP_FAST take half the time.
//
// Like HIP's compiler, it resets and parses the options of the process's LLVM.
// With HIP_OWN_LLVM=1 it also fails if that LLVM has displaced its own symbols.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <iostream>
#include <iterator>
#include <sstream>
#include <utility>
#include <vector>

namespace {
struct Block {
  char *data;
  size_t bytes;
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  /// Of the first attribute: its name, padding, and its value.
  const int *attribute;
  unsigned attributes;
};
} // namespace

static std::vector<Block> blocks;
static uintptr_t modules, currentContext;
static int currentDevice;

static std::string getSetting(const char *name, const char *usual = "") {
  const char *value = std::getenv(name);
  return value ? value : usual;
}

template <typename... Details>
static int record(const std::string &call, const Details &...details) {
  ((std::cerr << call) << ... << details) << '\n';
  return call == getSetting("HIP_FAIL") ? 719 : 0;
}

static std::vector<Block>::iterator findBlock(const void *pointer) {
  return std::ranges::find_if(blocks, [&](const Block &block) {
    return block.data && block.data <= pointer &&
           pointer < block.data + block.bytes;
  });
}

static std::string name(const void *pointer) {
  auto block = findBlock(pointer);
  if (block == blocks.end())
    return std::to_string(reinterpret_cast<uintptr_t>(pointer));
  return "buffer" + std::to_string(block - blocks.begin()) + "+" +
         std::to_string(static_cast<const char *>(pointer) - block->data);
}

static int allocate(const char *call, void **result, size_t bytes) {
  constexpr size_t kAlignment = 256;
  *result = std::aligned_alloc(kAlignment,
                               bytes / kAlignment * kAlignment + kAlignment);
  blocks.push_back({static_cast<char *>(*result), bytes});
  return record(call, " ", name(*result), " of ", bytes);
}

static int release(const char *call, void *pointer) {
  int status = record(call, " ", name(pointer));
  std::free(std::exchange(findBlock(pointer)->data, nullptr));
  return status;
}

static int create(const char *call, uintptr_t *handle, uintptr_t number) {
  *handle = number;
  return record(call);
}

static std::string runKernel(void **arguments) {
  static size_t launches = 0;
  std::istringstream setting(getSetting("HIP_ARGS", "pp"));
  std::vector<std::string> words{std::istream_iterator<std::string>(setting),
                                 {}};
  std::ostringstream text;
  std::vector<Block> buffers;
  for (char kind : words[launches++ % words.size()]) {
    void *argument = *arguments++;
    text << ' ';
    if (kind == 'i')
      text << *static_cast<int64_t *>(argument);
    else if (kind == 'f')
      text << *static_cast<float *>(argument);
    else
      text << name(*static_cast<void **>(argument));
    if (kind == 'p')
      buffers.push_back(*findBlock(*static_cast<void **>(argument)));
  }
  std::memmove(buffers.back().data, buffers.front().data,
               std::min(buffers.front().bytes, buffers.back().bytes));
  return text.str();
}

template <typename Number>
static std::string join(const Number *numbers, size_t count) {
  std::string text;
  for (size_t index = 0; index < count; ++index)
    text += (index ? "x" : " ") + std::to_string(numbers[index]);
  return text;
}

static void runCompiler() {
  if (void *reset =
          dlsym(RTLD_DEFAULT, "_ZN4llvm2cl25ResetAllOptionOccurrencesEv"))
    reinterpret_cast<void (*)()>(reset)();
  const char *arguments[] = {"comgr"};
  if (void *parse =
          dlsym(RTLD_DEFAULT,
                "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_"
                "11raw_ostreamEPNS_3vfs10FileSystemES2_b"))
    reinterpret_cast<void (*)(int, const char **, const char *, size_t, void *,
                              void *, void *, bool)>(parse)(
        1, arguments, "", 0, nullptr, nullptr, nullptr, false);
}

extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming): LLVM has one too.
int LLVMIsMultithreaded() { return 42; }

int hipInit(unsigned) {
  int (*volatile bound)() = LLVMIsMultithreaded;
  if (getSetting("HIP_OWN_LLVM") == "1" && bound() != 42)
    return record("bound to another LLVM") + 1;
  runCompiler();
  return getSetting("HIP_CHIP") == "none" ? 100 : 0;
}
int hipGetDeviceCount(int *count) {
  *count = 1;
  return 0;
}
int hipGetDevice(int *device) {
  *device = currentDevice;
  return 0;
}
int hipSetDevice(int device) {
  currentDevice = device;
  return record(__func__, " ", device);
}
int hipGetDevicePropertiesR0600(char *properties, int) {
  constexpr size_t kBytes = 1472, kArchitecture = 1160;
  std::memset(properties, 0, kBytes);
  std::ranges::copy(getSetting("HIP_CHIP", "gfx942") + ":sramecc+:xnack-",
                    properties + kArchitecture);
  return 0;
}
int hipDrvGetErrorString(int, const char **text) {
  *text = "the stand-in says no";
  return 0;
}

int hipModuleLoadData(uintptr_t *module, const char *image) {
  *module = ++modules;
  return record(__func__, " ", std::string(image + 1, 3));
}
int hipModuleUnload(void *) { return record(__func__); }
int hipModuleGetFunction(const char **kernel, void *, const char *symbol) {
  *kernel = symbol;
  return record(__func__, " ", symbol);
}
int hipModuleLaunchKernel(const char *kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned sharedBytes, void *stream,
                          void **arguments, void **) {
  return record(__func__, " ", kernel, " grid ", gridX, "x", gridY, "x", gridZ,
                " block ", blockX, "x", blockY, "x", blockZ, " shared ",
                sharedBytes, " stream ", name(stream), " args",
                runKernel(arguments));
}

int hipMalloc(void **result, size_t bytes) {
  return allocate(__func__, result, bytes);
}
int hipFree(void *pointer) { return release(__func__, pointer); }
int hipMallocAsync(void **result, size_t bytes, void *) {
  return allocate(__func__, result, bytes);
}
int hipFreeAsync(void *pointer, void *) { return release(__func__, pointer); }
int hipMemcpyHtoD(void *to, void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return record(__func__, " ", name(to), " of ", bytes);
}
int hipMemcpyDtoH(void *to, void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return record(__func__, " ", name(from), " of ", bytes);
}
int hipMemsetD8Async(void *pointer, unsigned char byte, size_t bytes, void *) {
  std::memset(pointer, byte, bytes);
  return record(__func__, " ", name(pointer), " with ", +byte);
}

int hipStreamCreateWithFlags(uintptr_t *stream, unsigned) {
  return create(__func__, stream, 2);
}
int hipStreamDestroy(void *) { return record(__func__); }
int hipStreamSynchronize(void *) { return record(__func__); }

int hipEventCreateWithFlags(uintptr_t *event, unsigned) {
  return create(__func__, event, 3);
}
int hipEventDestroy(void *) { return record(__func__); }
int hipEventRecord(void *, void *) { return record(__func__); }
int hipEventElapsedTime(float *milliseconds, void *, void *) {
  *milliseconds =
      getSetting("HIP_FAST") == std::to_string(modules) ? 1.28F : 2.56F;
  return record(__func__);
}

int hipStreamBeginCapture(void *, int) { return record(__func__); }
int hipStreamEndCapture(void *, uintptr_t *graph) {
  return create(__func__, graph, 4);
}
int hipGraphDestroy(void *) { return record(__func__); }
int hipGraphInstantiateWithFlags(uintptr_t *replay, void *,
                                 unsigned long long) {
  return create(__func__, replay, 5);
}
int hipGraphExecDestroy(void *) { return record(__func__); }
int hipGraphLaunch(void *, void *) { return record(__func__); }

int cuCtxGetCurrent(uintptr_t *context) {
  *context = currentContext;
  return 0;
}
int cuCtxSetCurrent(uintptr_t context) {
  currentContext = context;
  return record(__func__, " ", context);
}
int cuDevicePrimaryCtxRetain(uintptr_t *context, int) {
  return create(__func__, context, 6);
}
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int attribute, int) {
  constexpr int kMajor = 75;
  *value = getSetting("HIP_CHIP", "sm_90")[attribute == kMajor ? 3 : 4] - '0';
  return 0;
}
int cuFuncSetAttribute(const char *kernel, int attribute, int value) {
  return record(__func__, " ", kernel, " ", attribute, " to ", value);
}
int cuTensorMapEncodeTiled(void **map, int type, unsigned rank, void *first,
                           const uint64_t *sizes, const uint64_t *strides,
                           const uint32_t *box, const uint32_t *steps, int,
                           int swizzle, int, int) {
  if (reinterpret_cast<uintptr_t>(map) % 64)
    return 1;
  *map = first;
  return record(__func__, " ", name(first), " type ", type, " sizes",
                join(sizes, rank), " strides", join(strides, rank - 1), " box",
                join(box, rank), " steps", join(steps, rank), " swizzle ",
                swizzle);
}
int cuLaunchKernelEx(const LaunchConfig *config, const char *kernel,
                     void **arguments, void **extra) {
  record(__func__, " ", config->attributes, " attribute ", config->attribute[0],
         " is ", config->attribute[2]);
  const auto &[grid, block, sharedBytes, stream, attribute, count] = *config;
  return hipModuleLaunchKernel(kernel, grid[0], grid[1], grid[2], block[0],
                               block[1], block[2], sharedBytes, stream,
                               arguments, extra);
}

#define SAME(cuda, hip) __attribute__((alias(#hip))) decltype(hip) cuda
// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
SAME(cuInit, hipInit);
SAME(cuDeviceGetCount, hipGetDeviceCount);
SAME(cuGetErrorString, hipDrvGetErrorString);
SAME(cuModuleLoadData, hipModuleLoadData);
SAME(cuModuleUnload, hipModuleUnload);
SAME(cuModuleGetFunction, hipModuleGetFunction);
SAME(cuLaunchKernel, hipModuleLaunchKernel);
SAME(cuMemAlloc_v2, hipMalloc);
SAME(cuMemFree_v2, hipFree);
SAME(cuMemAllocAsync, hipMallocAsync);
SAME(cuMemFreeAsync, hipFreeAsync);
SAME(cuMemcpyHtoD_v2, hipMemcpyHtoD);
SAME(cuMemcpyDtoH_v2, hipMemcpyDtoH);
SAME(cuMemsetD8Async, hipMemsetD8Async);
SAME(cuStreamCreate, hipStreamCreateWithFlags);
SAME(cuStreamDestroy_v2, hipStreamDestroy);
SAME(cuStreamSynchronize, hipStreamSynchronize);
SAME(cuEventCreate, hipEventCreateWithFlags);
SAME(cuEventDestroy_v2, hipEventDestroy);
SAME(cuEventRecord, hipEventRecord);
SAME(cuEventElapsedTime, hipEventElapsedTime);
SAME(cuStreamBeginCapture_v2, hipStreamBeginCapture);
SAME(cuStreamEndCapture, hipStreamEndCapture);
SAME(cuGraphDestroy, hipGraphDestroy);
SAME(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags);
SAME(cuGraphExecDestroy, hipGraphExecDestroy);
SAME(cuGraphLaunch, hipGraphLaunch);
// NOLINTEND(readability-identifier-naming)
}
