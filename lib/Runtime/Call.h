#ifndef PCF_RUNTIME_CALL_H
#define PCF_RUNTIME_CALL_H

#include "Runtime/Image.h"
#include "Runtime/Manifest.h"

namespace mlir::pcf::runtime {

/// A function of a manifest with its arguments: all sizes are known, and each
/// value has an array.
struct Call {
  const Function *function;
  /// One for each of the function's values. A scalar's has rank 0.
  std::vector<Array> arrays;
  Symbols symbols;
  /// One for each of the function's launches.
  std::vector<std::array<int64_t, 3>> grids;
  /// Of the arguments that need one, by their index.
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

/// The shapes of the function's arguments. `text` is empty, or has a word for
/// each: its sizes, or `-`. The value of an index stands as its one size.
Result<std::vector<Shape>> parseShapes(const Function &function,
                                       const std::string &text);

/// Fails if such arguments do not suit the function.
Result<Symbols> bindSymbols(const Function &function,
                            std::span<const Shape> shapes);

/// Seeded arguments for `function`, with `shapes` as for `parseShapes`.
Result<std::vector<Array>> makeRandomArguments(const Function &function,
                                               const std::string &shapes,
                                               uint64_t seed,
                                               bool fullPrecision);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_CALL_H
