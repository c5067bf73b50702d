#include "Runtime/DeviceBuffers.h"

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

Result<void *> DeviceBuffers::allocate(const Gpu &gpu, size_t bytes,
                                       void *stream) {
  if (!bytes)
    return nullptr;
  Result<Handle> memory = Gpu::make(gpu.allocate, gpu.free, bytes);
  if (!memory)
    return Error{"cannot get " + std::to_string(bytes) +
                 " bytes on the GPU: " + memory.error().message};
  owners.push_back(*memory);
  if (std::optional<Error> error = gpu.fill(memory->get(), 0xFF, bytes, stream))
    return *error;
  return memory->get();
}

std::optional<Error> DeviceBuffers::uploadValue(const Gpu &gpu,
                                                const Call &call, size_t index,
                                                void *stream) {
  const Value &value = call.function->values[index];
  std::span<std::byte> host = call.getMemory(index);
  Result<void *> pointer = value.role == Role::Scalar
                               ? host.data()
                               : allocate(gpu, host.size(), stream);
  if (!pointer)
    return pointer.error();
  values[index] = *pointer;
  return value.isArgument() && value.role != Role::Scalar && !host.empty()
             ? gpu.upload(*pointer, host.data(), host.size())
             : std::nullopt;
}

Result<DeviceBuffers> DeviceBuffers::upload(const Gpu &gpu, const Call &call,
                                            void *stream) {
  DeviceBuffers buffers;
  buffers.values.resize(call.function->values.size() -
                        call.function->count(Role::Workspace));
  for (size_t index = 0; index < buffers.values.size(); ++index)
    if (std::optional<Error> error =
            buffers.uploadValue(gpu, call, index, stream))
      return *error;
  Result<void *> workspace =
      buffers.allocate(gpu, countWorkspaceBytes(call), stream);
  if (!workspace)
    return workspace.error();
  buffers.workspace = *workspace;
  return buffers;
}

Result<Handle> runtime::makeBlockingStream(const Gpu &gpu) {
  return Gpu::make(gpu.createStream, gpu.destroyStream, 0);
}
