#include "Runtime/Timing.h"

#include "Runtime/DeviceBuffers.h"

#include <algorithm>

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

static Result<Handle> capture(const Program &program, const Binding &call,
                              std::span<const DeviceBuffers> copies,
                              size_t calls, void *stream) {
  constexpr int kThisThreadOnly = 1;
  const Gpu &gpu = program.getGpu();
  std::optional<Error> error = gpu.beginCapture(stream, kThisThreadOnly);
  for (size_t index = 0; index < calls && !error; ++index) {
    const DeviceBuffers &buffers = copies[index % copies.size()];
    error = program.launch(call, buffers.values, buffers.workspace, stream);
  }
  void *graph = nullptr;
  if (std::optional<Error> unfinished = gpu.endCapture(stream, &graph))
    return error.value_or(*unfinished);
  Result<Handle> replay =
      error ? *error : Gpu::make(gpu.createReplay, gpu.destroyReplay, graph, 0);
  (void)gpu.destroyGraph(graph);
  return replay;
}

static Result<double> timeReplay(const Gpu &gpu, void *replay, void *stream) {
  Result<Handle> start = Gpu::make(gpu.createEvent, gpu.destroyEvent, 0);
  Result<Handle> stop =
      start ? Gpu::make(gpu.createEvent, gpu.destroyEvent, 0) : start.error();
  if (!stop)
    return stop.error();
  float milliseconds = 0;
  // The first replay keeps the GPU busy while the host submits the second.
  for (const std::optional<Error> &error :
       {gpu.launchReplay(replay, stream), gpu.recordEvent(start->get(), stream),
        gpu.launchReplay(replay, stream), gpu.recordEvent(stop->get(), stream),
        gpu.awaitStream(stream),
        gpu.getMilliseconds(&milliseconds, start->get(), stop->get())})
    if (error)
      return *error;
  return milliseconds / 1e3;
}

/// Enough copies of so many bytes to pass twice the largest cache of any chip
/// that we know.
static size_t countCopies(size_t bytes) {
  constexpr size_t kRotatedBytes = size_t{512} << 20, kMaxCopies = 256;
  return std::min((kRotatedBytes - 1) / std::max<size_t>(bytes, 1) + 1,
                  kMaxCopies);
}

static Result<double>
timeWithRotatingBuffers(const Program &program, const Binding &binding,
                        std::span<const DeviceBuffers> copies, void *stream) {
  constexpr size_t kMinCalls = 8, kReplays = 9;
  size_t calls =
      (kMinCalls + copies.size() - 1) / copies.size() * copies.size();
  Result<Handle> replay = capture(program, binding, copies, calls, stream);
  if (!replay)
    return replay.error();
  std::vector<double> times;
  while (times.size() < kReplays) {
    Result<double> seconds =
        timeReplay(program.getGpu(), replay->get(), stream);
    if (!seconds)
      return seconds;
    times.push_back(*seconds / static_cast<double>(calls));
  }
  std::ranges::sort(times);
  return times[kReplays / 2];
}

Result<double> runtime::timeOnGpu(const Program &program, const Call &call) {
  const Gpu &gpu = program.getGpu();
  Result<Handle> stream = makeBlockingStream(gpu);
  if (!stream)
    return stream.error();
  size_t bytes = 0;
  for (size_t value = 0; value < call.arrays.size(); ++value)
    bytes += call.getMemory(value).size();
  std::vector<DeviceBuffers> copies;
  while (copies.size() < countCopies(bytes)) {
    Result<DeviceBuffers> buffers =
        DeviceBuffers::upload(gpu, call, stream->get());
    if (!buffers)
      return buffers.error();
    copies.push_back(std::move(*buffers));
  }
  return timeWithRotatingBuffers(program, call, copies, stream->get());
}

static Binding keepOnly(Binding binding, LaunchRange range) {
  for (size_t launch = 0; launch < binding.grids.size(); ++launch)
    if (launch < range.first || launch >= range.end)
      binding.grids[launch] = {};
  return binding;
}

/// Only the inputs of `part` are copied. What earlier kernels wrote is as warm
/// as in a whole call.
static Result<std::vector<DeviceBuffers>>
copyInputs(const Gpu &gpu, const Call &call, const Binding &part,
           const DeviceBuffers &buffers, void *stream) {
  std::vector<bool> used = part.findUsed();
  std::vector<size_t> inputs;
  size_t bytes = 0;
  for (size_t value = 0; value < buffers.values.size(); ++value)
    if (call.function->values[value].role == Role::Input && used[value]) {
      inputs.push_back(value);
      bytes += call.getMemory(value).size();
    }
  std::vector<DeviceBuffers> copies(countCopies(bytes), buffers);
  for (DeviceBuffers &copy : std::span(copies).subspan(1))
    for (size_t value : inputs)
      if (std::optional<Error> error =
              copy.uploadValue(gpu, call, value, stream))
        return *error;
  return copies;
}

std::optional<Error>
runtime::timeParts(const Program &program, const Call &call,
                   std::span<const LaunchRange> parts,
                   const std::function<void(size_t, double)> &show) {
  const Gpu &gpu = program.getGpu();
  Result<Handle> stream = makeBlockingStream(gpu);
  Result<DeviceBuffers> buffers =
      stream ? DeviceBuffers::upload(gpu, call, stream->get()) : stream.error();
  if (!buffers)
    return buffers.error();
  for (size_t index = 0, done = 0; index < parts.size();
       done = parts[index++].end) {
    if (auto error =
            program.launch(keepOnly(call, {done, parts[index].first}),
                           buffers->values, buffers->workspace, stream->get()))
      return error;
    Binding part = keepOnly(call, parts[index]);
    auto copies = copyInputs(gpu, call, part, *buffers, stream->get());
    Result<double> seconds =
        copies ? timeWithRotatingBuffers(program, part, *copies, stream->get())
               : copies.error();
    if (!seconds)
      return seconds.error();
    show(index, *seconds);
  }
  return std::nullopt;
}
