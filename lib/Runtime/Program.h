#ifndef PCF_RUNTIME_PROGRAM_H
#define PCF_RUNTIME_PROGRAM_H

#include "Runtime/Binding.h"
#include "Runtime/Gpu.h"

namespace mlir::pcf::runtime {

/// A binary on a GPU. Several threads may launch it at once.
class Program {
public:
  static Result<Program> load(const std::string &binary, Manifest manifest);

  const Manifest &getManifest() const { return manifest; }
  const Gpu &getGpu() const { return *gpu; }

  /// Puts the launches of a function on `stream`, and does not wait for them.
  /// `values` has a pointer for each argument and output: to a buffer on the
  /// device, or to a scalar on the host. With no `workspace`, one is allocated
  /// and freed in the stream's order.
  std::optional<Error> launch(const Binding &binding,
                              std::span<void *const> values, void *workspace,
                              void *stream) const;

private:
  Program(std::unique_ptr<Gpu> gpu, Manifest manifest)
      : gpu(std::move(gpu)), manifest(std::move(manifest)) {}

  std::optional<Error> enqueue(const Binding &binding,
                               std::vector<void *> values, void *stream) const;

  std::unique_ptr<Gpu> gpu;
  Manifest manifest;
  Handle code;
  std::map<std::string, void *> kernels;
};

/// The bytes that all workspaces of a call take together.
size_t countWorkspaceBytes(const Binding &binding);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_PROGRAM_H
