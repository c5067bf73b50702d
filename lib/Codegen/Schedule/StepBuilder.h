#ifndef PCF_CODEGEN_SCHEDULE_STEPBUILDER_H
#define PCF_CODEGEN_SCHEDULE_STEPBUILDER_H

#include "Codegen/Schedule/PlainLoop.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::pcf {

/// A K step whose tiles are to be fetched.
struct Fetch {
  Value k;
  /// Whether all of the step is known to be below the end of K.
  bool isWhole = false;
};

/// Clones the parts of a plain loop's body, for any step and in any order.
class StepBuilder {
public:
  /// If `isDirect`, gives each tile two buffers and fills them asynchronously.
  StepBuilder(RewriterBase &rewriter, const PlainLoop &plain, int64_t lanes,
              bool isDirect);

  /// Starts a copy. What it has loaded is in the mapping.
  IRMapping load(const TileCopy &copy, Fetch fetch);
  /// Finishes a copy. Only a direct one has a choice of buffer.
  void store(const TileCopy &copy, IRMapping &loaded, OpFoldResult buffer);
  /// Both at once.
  void fill(const TileCopy &copy, Fetch fetch, OpFoldResult buffer);
  Value read(ReadSliceOp op, OpFoldResult buffer);

  /// Completes this wave's accesses to shared memory, and its asynchronous
  /// copies but for the newest `inFlight`; then meets the other waves.
  void waitAndMeet(std::optional<int64_t> inFlight);
  void barrier();

  RewriterBase &rewriter;
  const PlainLoop &plain;
  Location loc;
  bool isDirect;

private:
  bool isWithinStep(Value index, int64_t length) const;
  Slice inBuffer(Slice slice, OpFoldResult buffer) const;

  int64_t lanes;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_STEPBUILDER_H
