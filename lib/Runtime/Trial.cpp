#include "Runtime/Trial.h"

#include "Runtime/DeviceBuffers.h"

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

std::optional<Error> runtime::runOnGpu(const Program &program,
                                       const Call &call) {
  const Gpu &gpu = program.getGpu();
  Result<Handle> stream = makeBlockingStream(gpu);
  Result<DeviceBuffers> buffers =
      stream ? DeviceBuffers::upload(gpu, call, stream->get()) : stream.error();
  if (!buffers)
    return buffers.error();
  if (auto error = program.launch(call, buffers->values, buffers->workspace,
                                  stream->get()))
    return error;
  if (std::optional<Error> error = gpu.awaitStream(stream->get()))
    return error;
  for (size_t value : call.function->getWritten())
    if (std::span<std::byte> host = call.getMemory(value); !host.empty())
      if (auto error =
              gpu.download(host.data(), buffers->values[value], host.size()))
        return error;
  return call.collect();
}
