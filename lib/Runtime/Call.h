#ifndef PCF_RUNTIME_CALL_H
#define PCF_RUNTIME_CALL_H

#include "Runtime/Binding.h"
#include "Runtime/Image.h"

#include <set>

namespace mlir::pcf::runtime {

/// A function with its arguments, and an array on the host for each value.
struct Call : Binding {
  /// A scalar's has rank 0.
  std::vector<Array> arrays;
  /// Of the values that need one, by their index.
  std::map<size_t, Image> images;

  /// Fails if the arguments do not have the function's shapes.
  static Result<Call> bind(const Function &function,
                           std::vector<Array> arguments);

  /// What the kernels get for a value.
  std::span<std::byte> getMemory(size_t value) const;
  /// Brings what the kernels wrote to images into their arrays.
  std::optional<Error> collect() const;

  /// The arguments' shapes, as `parseShapes` takes them.
  std::string describeShapes() const;

  std::span<const Array> getArguments() const {
    return {arrays.data(), function->countArguments()};
  }
  std::span<const Array> getOutputs() const {
    return std::span(arrays).subspan(function->countArguments(),
                                     function->count(Role::Output));
  }
};

struct RandomOptions {
  /// As for `parseShapes`.
  std::string shapes;
  uint64_t seed = 0;
  bool fullPrecision = false;
  /// The arguments whose integers must be small. If that is not known, all that
  /// are wider than a byte are.
  std::optional<std::set<size_t>> indexing;
};

Result<std::vector<Array>> makeRandomArguments(const Function &function,
                                               const RandomOptions &options);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_CALL_H
