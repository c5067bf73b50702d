// Cuts an access to a memref into the runs that single instructions move.

#ifndef PCF_CONVERSION_RUNS_H
#define PCF_CONVERSION_RUNS_H

#include "Conversion/FlatView.h"
#include "pcf/Layout/Layout.h"

#include <map>

namespace mlir::pcf {

/// A read or write of a vector, in the terms of a transfer op.
struct Access {
  FlatView view;
  SmallVector<LinearForm> indices;
  SmallVector<int64_t> shape;
  /// For each dimension of the vector, the memref's that it walks, if any.
  SmallVector<std::optional<unsigned>> walked;
  SmallVector<bool> inBounds;
  /// Whether each element has a condition of its own besides.
  bool isElementwise = false;
};

/// Elements of a vector that lie side by side in memory.
struct Run {
  /// Row-major indices into the vector without its broadcast dimensions.
  SmallVector<int64_t> elements;
  Value offset;
  /// Null if the run is always in bounds.
  Value condition;
  int64_t alignment;
  bool transposed = false, spread = false;
};

class RunBuilder {
public:
  RunBuilder(IndexBuilder &builder, gpu::GPUFuncOp kernel)
      : builder(builder), kernel(kernel) {}

  SmallVector<Run> split(const Access &access, SharedReads reads = {});

private:
  using Position = SmallVector<int64_t>;

  LinearForm getOffset(const Access &access, ArrayRef<int64_t> position);
  bool isKnownInside(const Access &access, size_t dim);
  bool isAlwaysWhole(const Access &access, size_t dim, int64_t width);
  Value buildCondition(const Access &access, ArrayRef<int64_t> position);
  Value applyLayout(const Layout &layout, Value offset);
  SmallVector<Run> splitStrided(const Access &access,
                                ArrayRef<Position> positions,
                                const Layout *layout);
  std::optional<SmallVector<Run>> splitTabulated(const Access &access,
                                                 ArrayRef<Position> positions,
                                                 const Layout &layout,
                                                 SharedReads reads);
  LinearForm getThreadOffset(Value buffer, ThreadTable table,
                             function_ref<Value()> build);

  IndexBuilder &builder;
  gpu::GPUFuncOp kernel;
  /// The offset of each element under each buffer's layout.
  DenseMap<Value, SmallVector<int64_t, 0>> placements;
  /// Offsets that depend on the thread alone, by how they vary between threads.
  /// Those that differ by a constant share a register.
  DenseMap<Value, std::map<ThreadTable, LinearForm>> threadOffsets;
};

} // namespace mlir::pcf

#endif // PCF_CONVERSION_RUNS_H
