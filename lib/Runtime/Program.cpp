#include "Runtime/Program.h"

#include "Runtime/Overlap.h"

#include <algorithm>

using namespace mlir::pcf::runtime;

Result<Program> Program::load(const std::string &binary, Manifest manifest) {
  // A driver is not told the size of a binary, and trusts all of it.
  if (!manifest.checksum.empty() &&
      manifest.checksum != computeChecksum(binary))
    return Error{"the binary is damaged, or is not the one that its manifest "
                 "describes; compile the program again"};
  Result<std::unique_ptr<Gpu>> opened = Gpu::open(manifest.target);
  if (!opened)
    return opened.error();
  Program program(std::move(*opened), std::move(manifest));
  const Gpu &gpu = *program.gpu;
  Result<Handle> code =
      Gpu::make(gpu.loadModule, gpu.unloadModule, binary.c_str());
  if (!code)
    return Error{"the driver does not take the binary: " +
                 code.error().message};
  program.code = Handle(code->get(), [&gpu, module = *code](void *) mutable {
    Result<Handle> onDevice = gpu.enter();
    module.reset();
  });
  for (const Function &function : program.manifest.functions)
    for (const Launch &launch : function.launches) {
      void *&kernel = program.kernels[launch.kernel];
      if (auto error =
              gpu.getKernel(&kernel, code->get(), launch.kernel.c_str()))
        return Error{"the binary has no kernel " + launch.kernel + ": " +
                     error->message};
      if (auto error = gpu.allowSharedBytes(
              kernel, static_cast<int>(launch.dynamicSharedBytes)))
        return *error;
    }
  return program;
}

static size_t countPaddedBytes(const Binding &binding, size_t value) {
  return (binding.getBytes(value) + kUsualAlignment - 1) / kUsualAlignment *
         kUsualAlignment;
}

size_t mlir::pcf::runtime::countWorkspaceBytes(const Binding &binding) {
  size_t bytes = 0;
  for (size_t index = 0; index < binding.shapes.size(); ++index)
    if (binding.function->values[index].role == Role::Workspace)
      bytes += countPaddedBytes(binding, index);
  return bytes;
}

static std::optional<Error> checkPointers(const Binding &binding,
                                          std::span<void *const> pointers) {
  for (size_t index = 0; index < pointers.size(); ++index) {
    const Value &value = binding.function->values[index];
    if (value.isSymbol() || !binding.getBytes(index))
      continue;
    if (!pointers[index])
      return Error{value.name + " is a null pointer"};
    if (value.role != Role::Scalar &&
        reinterpret_cast<uintptr_t>(pointers[index]) % value.alignment != 0)
      return Error{value.name + " must be aligned to " +
                   std::to_string(value.alignment) +
                   " bytes; copy it, or compile for a memref"};
  }
  return checkOverlaps(binding, pointers);
}

std::optional<Error> Program::enqueue(const Binding &binding,
                                      std::vector<void *> values,
                                      void *stream) const {
  const Function &function = *binding.function;
  if (std::optional<Error> error = checkPointers(binding, values))
    return error;
  std::vector<bool> used;
  if (std::ranges::any_of(function.values, &Value::isZeroed))
    used = binding.findUsed();
  for (size_t index = 0; index < used.size(); ++index)
    if (function.values[index].isZeroed && used[index] &&
        binding.getBytes(index))
      if (auto error =
              gpu->fill(values[index], 0, binding.getBytes(index), stream))
        return error;

  Symbols symbols = binding.symbols;
  std::map<std::string, Gpu::EncodedMap> maps;
  for (const auto &[name, view] : binding.views) {
    Result<Gpu::EncodedMap> map = gpu->encode(view, values[view.value]);
    if (!map)
      return map.error();
    maps[name] = *map;
  }
  for (size_t index = 0; index < function.launches.size(); ++index) {
    const Launch &launch = function.launches[index];
    const std::array<int64_t, 3> &grid = binding.grids[index];
    if (!binding.isLaunched(index))
      continue;
    std::vector<void *> arguments;
    for (const std::string &name : launch.arguments)
      if (size_t value = binding.find(name); symbols.contains(name))
        arguments.push_back(&symbols[name]);
      else if (maps.contains(name))
        arguments.push_back(&maps[name]);
      else if (function.values[value].role == Role::Scalar)
        arguments.push_back(values[value]);
      else
        arguments.push_back(static_cast<void *>(&values[value]));
    if (auto error = gpu->launch(kernels.at(launch.kernel), launch, grid,
                                 stream, arguments.data()))
      return Error{"cannot launch " + launch.kernel + ": " + error->message};
  }
  return std::nullopt;
}

std::optional<Error> Program::launch(const Binding &binding,
                                     std::span<void *const> values,
                                     void *workspace, void *stream) const {
  const Function &function = *binding.function;
  size_t count = function.values.size() - function.count(Role::Workspace);
  if (values.size() != count)
    return Error{"@" + function.name + " has " + std::to_string(count) +
                 " arguments and outputs, but got " +
                 std::to_string(values.size())};
  Result<Handle> onDevice = gpu->enter();
  if (!onDevice)
    return onDevice.error();
  size_t bytes = countWorkspaceBytes(binding);
  bool ownsWorkspace = !workspace && bytes;
  if (ownsWorkspace)
    if (std::optional<Error> error =
            gpu->allocateOnStream(&workspace, bytes, stream))
      return error;
  std::vector<void *> all(values.begin(), values.end());
  for (auto *next = static_cast<std::byte *>(workspace);
       all.size() < function.values.size();
       next += countPaddedBytes(binding, all.size() - 1))
    all.push_back(next);

  std::optional<Error> error = enqueue(binding, std::move(all), stream);
  std::optional<Error> notFreed =
      ownsWorkspace ? gpu->freeOnStream(workspace, stream) : std::nullopt;
  return error ? error : notFreed;
}
