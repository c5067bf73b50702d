#ifndef PCF_ANALYSIS_INDEXFACTS_H
#define PCF_ANALYSIS_INDEXFACTS_H

#include "Layout/SharedAccess.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::pcf {

/// What is known of an index or a condition in a kernel.
struct Facts {
  static constexpr int64_t kUnbounded = int64_t{1} << 62;

  int64_t min = -kUnbounded, max = kUnbounded;
  /// The value is a multiple of this. Zero means that it is zero.
  int64_t divisor = 1;
  /// Whether all lanes of a wave have the same value.
  bool isUniform = false;
  /// Its value on each thread, if it depends on nothing but the thread.
  ThreadTable table;

  bool isMultipleOf(int64_t factor) const { return divisor % factor == 0; }
  std::optional<int64_t> getConstant() const {
    return min == max && std::abs(min) < kUnbounded ? std::optional(min)
                                                    : std::nullopt;
  }
};

/// An index as a constant plus multiples of values that are no sums themselves.
struct LinearForm {
  int64_t constant = 0;
  llvm::MapVector<Value, int64_t> terms;

  static LinearForm of(OpFoldResult index);
  void add(const LinearForm &other, int64_t scale = 1);
};

/// Works out facts on demand, from `arith` ops and the kernel's known sizes. A
/// workgroup has at most 1024 threads, so what depends on the thread alone is
/// simply evaluated for each.
class IndexFacts {
public:
  IndexFacts(gpu::GPUFuncOp kernel, int64_t lanes);

  const Facts &get(Value value);
  Facts get(const LinearForm &form);

  const int64_t lanes, threads;

private:
  Facts compute(Value value);
  Facts computeBinary(Operation *op);
  Facts tabulate(function_ref<int64_t(int64_t)> ofThread) const;

  gpu::GPUFuncOp kernel;
  DenseMap<Value, std::unique_ptr<Facts>> known;
};

} // namespace mlir::pcf

#endif // PCF_ANALYSIS_INDEXFACTS_H
