#ifndef PCF_ANALYSIS_SIZEREADER_H
#define PCF_ANALYSIS_SIZEREADER_H

#include "Runtime/Manifest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pcf {

/// Turns the integers of a function into the sizes of a manifest, which a host
/// works out from the shapes and index arguments of a call. A condition is 0
/// or 1.
class SizeReader {
public:
  explicit SizeReader(func::FuncOp function) : function(function) {}

  /// Nothing if it depends on anything else. `culprit` then says where.
  std::optional<runtime::Size> read(OpFoldResult index);
  std::optional<runtime::Size> read(Value shaped, int64_t dim);

  std::optional<Location> culprit;

  /// A size, with what is known of it.
  struct Term {
    runtime::Size size;
    bool isNatural = false;
  };

private:
  using Result = std::optional<Term>;

  Result readIndex(OpFoldResult index);
  Result readSize(Value shaped, int64_t dim);
  Result readValue(Value value);
  Result readOp(Operation *op);
  Result remember(Value value, int64_t dim, Result term);

  func::FuncOp function;
  /// Keyed by an integer and -1, or by a shaped value and a dimension.
  DenseMap<std::pair<Value, int64_t>, Result> known;
};

/// The name of a dynamic stride of an argument.
runtime::Size getStrideSymbol(BlockArgument argument, size_t dim);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_SIZEREADER_H
