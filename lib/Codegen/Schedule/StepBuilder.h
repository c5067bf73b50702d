#ifndef PCF_CODEGEN_SCHEDULE_STEPBUILDER_H
#define PCF_CODEGEN_SCHEDULE_STEPBUILDER_H

#include "Codegen/Schedule/KLoop.h"
#include "Support/AffineBuilder.h"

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
  StepBuilder(RewriterBase &rewriter, KLoop &plain, int64_t lanes,
              Pipelining pipelining);

  /// Starts a copy. What it has loaded is in the mapping.
  IRMapping load(const TileCopy &copy, Fetch fetch);
  /// Finishes a copy. Only a direct one has a choice of buffer, and gives its
  /// writes.
  SmallVector<WriteSliceOp> store(const TileCopy &copy, IRMapping &loaded,
                                  OpFoldResult buffer);
  /// Both at once.
  SmallVector<WriteSliceOp> fill(const TileCopy &copy, Fetch fetch,
                                 OpFoldResult buffer);
  /// Fills the first buffers with the first steps, and waits for the first.
  void fillFirst(int64_t steps);
  bool goesThroughRegisters(const TileCopy &copy) const {
    return !usesAsyncCopies || copy.goesThroughRegisters;
  }
  /// Those that are asynchronous.
  int64_t countWritesPerStep() const;
  /// Ends the copies of one step.
  void commit();
  /// The step at `k`, or else the last.
  Fetch fetchOrRepeat(AffineExpr k);
  Value buildAtLeastZero(AffineExpr index);
  /// Builds a loop that carries `carried`, which `buildBody` updates.
  void addLoop(Value from, Value to, int64_t stride,
               SmallVector<Value> &carried,
               function_ref<void(AffineExpr)> buildBody);
  Value read(ReadSliceOp op, OpFoldResult buffer);

  /// Completes this wave's accesses to shared memory, and its asynchronous
  /// copies but for the newest `inFlight`; then meets the other waves.
  void waitAndSync(std::optional<int64_t> inFlight);
  /// What the plain loop yields, in a step that `mapping` is of.
  SmallVector<Value> getYielded(const IRMapping &mapping) const;
  /// Lets what follows use the tiles' memory again, as after the plain loop,
  /// and gives that loop's results.
  SmallVector<Value> finish(ValueRange carried,
                            function_ref<void()> beforeBarrier = {});

  RewriterBase &rewriter;
  KLoop &plain;
  Location loc;
  AffineBuilder math;
  /// The end of K, and where its last step starts.
  AffineExpr end;
  Value last;
  int64_t buffers;
  bool usesAsyncCopies;

private:
  void wait(std::optional<int64_t> inFlight);
  bool isWithinStep(Value index, int64_t length) const;
  Slice inBuffer(Slice slice, OpFoldResult buffer) const;

  int64_t lanes;
  /// Whether every wait is for whole steps, so that each can be a group.
  bool waitsForSteps;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_STEPBUILDER_H
