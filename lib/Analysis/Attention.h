#ifndef PCF_ANALYSIS_ATTENTION_H
#define PCF_ANALYSIS_ATTENTION_H

#include "Analysis/Contraction.h"
#include "pcf/Dialect/PCFGPU/PCFGPU.h"

namespace mlir::pcf {

/// A root with `pcf_gpu.attention`, and its inner ops. They all start with the
/// same outer loops, and then have:
///
///   product  keys, depth      queries times keys
///   scores   keys             a function of that, or null
///   root     features, keys
struct Attention {
  linalg::LinalgOp product, scores, root;
  pcf_gpu::AttentionAttr attribute;
  /// Of `product` and of `root`. Rows are the loops that share keys and values.
  Contraction first, second;

  /// The inputs of the root.
  enum Input : uint8_t { Scores, Values, KeyNumbers, FirstLimit };
  enum Result : uint8_t { Sum, RowMax, RowSum };

  unsigned countOuterLoops() const { return second.columns.front(); }
  /// The tensors that say which keys a row sees.
  SmallVector<Value> getLimits() const;

  static std::optional<Attention> match(linalg::LinalgOp root);
};

/// Builds the three results of attention, from those so far and those of more
/// keys.
SmallVector<Value> mergeAttention(OpBuilder &builder, Location loc,
                                  ValueRange earlier, ValueRange later);

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_ATTENTION_H
