#include "Codegen/Schedule/Schedule.h"

#include "Analysis/ElementTypes.h"
#include "Codegen/Schedule/Orders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Schedule;

/// Such a copy moves 16 bytes for each lane, and pads with zeros.
static bool suitsAsyncCopy(vector::TransferReadOp read) {
  VectorType type = read.getVectorType();
  return type.getNumElements() == getElementsPerAccess(type) &&
         (!read.hasOutOfBoundsDim() ||
          matchPattern(read.getPadding(), m_Zero()) ||
          matchPattern(read.getPadding(), m_PosZeroFloat()));
}

/// Whether each write takes such a read as it is.
static bool isUntouched(const TileCopy &copy) {
  auto keepsBits = llvm::IsaPred<vector::ShapeCastOp, vector::BitCastOp,
                                 pcf_gpu::StreamedOp>;
  return llvm::all_of(copy.stores, [&](Operation *op) {
    auto write = dyn_cast<WriteSliceOp>(op);
    if (!write)
      return keepsBits(op);
    Operation *source = write.getValue().getDefiningOp();
    while (source && keepsBits(source))
      source = source->getOperand(0).getDefiningOp();
    auto read = dyn_cast_if_present<vector::TransferReadOp>(source);
    return read && write.getSizes().empty() && suitsAsyncCopy(read);
  });
}

/// A kernel's author may give only a number of stages, and leave the rest to
/// us.
static Pipelining chooseForAuthor(const KLoop &plain, int64_t stages,
                                  const Resources &resources) {
  int64_t buffers =
      llvm::all_of(plain.copies, isUntouched) && plain.refillsTiles()
          ? std::min(stages, resources.getMaxStages()) - 1
          : 1;
  if (!plain.onlyMultiplies())
    return {Schedule::Lockstep, std::min<int64_t>(buffers, 2)};
  if (buffers > 1 && resources.offers(Schedule::Ring))
    return {Schedule::Ring, buffers};
  bool pingPongs =
      resources.offers(Schedule::PingPong) && canPingPong(plain, resources);
  return {pingPongs ? Schedule::PingPong : Schedule::Lockstep, buffers};
}

/// Why the loop cannot be built as it says, if it cannot. Its text may have
/// been edited.
static const char *findFault(const KLoop &plain, Pipelining asked,
                             const Resources &resources) {
  if (asked.buffers > 1 &&
      (!resources.asyncCopies ||
       !llvm::all_of(plain.copies, [](const TileCopy &copy) {
         return copy.goesThroughRegisters || isUntouched(copy);
       })))
    return "asynchronous copies need a target that has them, and reads that "
           "are written as they are";
  constexpr int64_t kMaxBuffers = 31;
  if (asked.buffers > kMaxBuffers)
    return "it can have at most 32 stages";
  if (asked.buffers > 1 && !plain.refillsTiles())
    return "with several buffers, each step must write the same places";
  if (asked.schedule == Schedule::Ring ? asked.buffers < 2 : asked.buffers > 2)
    return "a ring needs asynchronous copies, and only a ring can have more "
           "than 3 stages";
  if (asked.schedule == Schedule::Ring && !plain.isStepInvariant())
    return "only in lockstep can what a step computes depend on its place";
  if (asked.schedule == Schedule::PingPong && !plain.onlyMultiplies())
    return "in ping-pong a step can only read and multiply";
  if (asked.schedule == Schedule::PingPong && !canPingPong(plain, resources))
    return "ping-pong needs two waves for each processor, and a 2x2 grid of "
           "blocks";
  return nullptr;
}

/// A schedule fetches the first step before the loop. Distribute makes that
/// safe even if there is none, but an author need not.
static void skipIfEmpty(RewriterBase &rewriter, scf::ForOp loop) {
  if (getConstantIntValue(loop.getUpperBound()) > 0)
    return;
  Location loc = loop.getLoc();
  rewriter.setInsertionPoint(loop);
  Value runs =
      arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::sgt,
                            loop.getUpperBound(), loop.getLowerBound());
  auto branch = scf::IfOp::create(rewriter, loc, loop.getResultTypes(), runs,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  rewriter.replaceAllOpUsesWith(loop, branch);
  rewriter.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(rewriter, loc, loop.getInitArgs());
  rewriter.setInsertionPointToEnd(branch.thenBlock());
  rewriter.moveOpBefore(loop,
                        scf::YieldOp::create(rewriter, loc, loop.getResults()));
}

LogicalResult pcf::scheduleLoop(RewriterBase &rewriter, scf::ForOp loop,
                                const Target &target) {
  int64_t stages = pcf_gpu::getNumber(loop, pcf_gpu::kStagesAttr).value_or(1);
  auto named =
      loop->getAttrOfType<pcf_gpu::ScheduleAttr>(pcf_gpu::kScheduleAttr);
  if (stages < 2 || (named && named.getValue() == Schedule::Plain))
    return failure();
  auto refuse = [&](const char *reason) {
    emitWarning(loop.getLoc()) << "this loop stays as written: " << reason;
    return failure();
  };
  std::optional<KLoop> plain = KLoop::read(loop);
  if (!plain)
    return refuse("a step must fill its tiles, pass a barrier, only read and "
                  "compute, and pass another");

  Resources resources = target.getResources();
  bool isAsync =
      llvm::any_of(loop.getOps<pcf_gpu::StageOp>(),
                   [](pcf_gpu::StageOp fill) { return fill.getAsync(); });
  for (TileCopy &copy : plain->copies)
    copy.goesThroughRegisters &= named != nullptr;
  Pipelining pipelining =
      named ? Pipelining{named.getValue(), isAsync ? stages - 1 : 1}
            : chooseForAuthor(*plain, stages, resources);
  if (const char *fault = findFault(*plain, pipelining, resources))
    return refuse(fault);

  OpBuilder::InsertionGuard guard(rewriter);
  if (!named)
    skipIfEmpty(rewriter, loop);
  rewriter.setInsertionPoint(loop);
  StepBuilder builder(rewriter, *plain, resources.lanes, pipelining);
  auto build = pipelining.schedule == Schedule::Ring       ? buildRing
               : pipelining.schedule == Schedule::PingPong ? buildPingPong
                                                           : buildLockstep;
  rewriter.replaceOp(loop, build(builder));
  return success();
}
