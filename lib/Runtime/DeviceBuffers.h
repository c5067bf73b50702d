#ifndef PCF_RUNTIME_DEVICEBUFFERS_H
#define PCF_RUNTIME_DEVICEBUFFERS_H

#include "Runtime/Call.h"
#include "Runtime/Program.h"

namespace mlir::pcf::runtime {

/// The values of a call, as `Program::launch` takes them.
struct DeviceBuffers {
  std::vector<Handle> owners;
  std::vector<void *> values;
  void *workspace = nullptr;

  static Result<DeviceBuffers> upload(const Gpu &gpu, const Call &call,
                                      void *stream);

  std::optional<Error> uploadValue(const Gpu &gpu, const Call &call,
                                   size_t index, void *stream);

  /// Memory that starts as all ones.
  Result<void *> allocate(const Gpu &gpu, size_t bytes, void *stream);
};

/// Such a stream and the copies to and from the host wait for each other.
Result<Handle> makeBlockingStream(const Gpu &gpu);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_DEVICEBUFFERS_H
