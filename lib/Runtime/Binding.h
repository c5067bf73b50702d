#ifndef PCF_RUNTIME_BINDING_H
#define PCF_RUNTIME_BINDING_H

#include "Runtime/Array.h"
#include "Runtime/Manifest.h"

namespace mlir::pcf::runtime {

/// A `TileMap`, with its sizes known.
struct TileView {
  /// The position of its value.
  size_t value;
  int64_t elementBytes, offset;
  Shape sizes, strides, box;
};

/// A function of a manifest, with all of its sizes known.
struct Binding {
  const Function *function;
  Symbols symbols;
  /// One for each of the function's values.
  std::vector<Shape> shapes;
  /// One for each of its launches.
  std::vector<std::array<int64_t, 3>> grids;
  /// By the names of its tile maps.
  std::map<std::string, TileView> views;

  /// Takes a shape and strides for each argument. The value of an index stands
  /// as its one size, and no strides stand for a dense array. Fails if they do
  /// not suit the function.
  static Result<Binding> bind(const Function &function,
                              std::span<const Shape> shapes,
                              std::span<const Shape> strides);

  /// The size of an output or a workspace.
  size_t getBytes(size_t value) const;
  bool isLaunched(size_t launch) const;
  /// For each value, whether a launch that is made takes it.
  std::vector<bool> findUsed() const;
  /// The position of a value that the function has.
  size_t find(const std::string &name) const;
};

/// The shapes of the function's arguments. `text` is empty, or has a word for
/// each: its sizes, or `-`. The value of an index stands as its one size.
Result<std::vector<Shape>> parseShapes(const Function &function,
                                       const std::string &text);

/// The symbols that shapes give. Fails if they do not suit the function.
Result<Symbols> bindSymbols(const Function &function,
                            std::span<const Shape> shapes);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_BINDING_H
