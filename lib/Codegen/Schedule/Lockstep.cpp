// With one buffer, a step's loads wait in registers:
//
//   for k { fill(k); barrier; multiply; barrier }
//   =>  fill(0); sync
//       for k { %v = load(k + 1); multiply; sync; store %v; sync }
//       multiply

#include "Codegen/Schedule/Lockstep.h"

#include "Codegen/Schedule/Orders.h"
#include "Support/AffineBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::pcf;

IRMapping Order::mapSums(ValueRange carried) const {
  IRMapping mapping;
  mapping.map(scf::ForOp(plain.loop).getRegionIterArgs(), carried);
  return mapping;
}

SmallVector<Value> Order::build(const Step &step, ValueRange carried) {
  RewriterBase &rewriter = builder.rewriter;
  SmallVector<std::pair<const TileCopy *, IRMapping>, 3> loaded;
  for (const TileCopy &copy : plain.copies)
    if (step.fetch && builder.goesThroughRegisters(copy))
      loaded.emplace_back(&copy, builder.load(copy, *step.fetch));
  if (!loaded.empty())
    pcf_gpu::ScheduleBoundaryOp::create(rewriter, builder.loc);
  IRMapping mapping = mapSums(carried);
  mapping.map(scf::ForOp(plain.loop).getInductionVar(), step.k);
  for (Operation *op : plain.compute)
    if (auto read = dyn_cast<ReadSliceOp>(rewriter.clone(*op, mapping))) {
      mapping.map(op->getResult(0), builder.read(read, step.buffer));
      rewriter.eraseOp(read);
    }
  if (!step.fetch)
    return builder.getYielded(mapping);

  builder.waitAndSync(0);
  for (auto &[copy, values] : loaded)
    builder.store(*copy, values, step.buffer);
  for (const TileCopy &copy : plain.copies)
    if (!builder.goesThroughRegisters(copy))
      builder.fill(copy, *step.fetch, step.buffer);
  if (!builder.usesAsyncCopies)
    builder.waitAndSync(std::nullopt);
  else
    pcf_gpu::ScheduleBoundaryOp::create(rewriter, builder.loc);
  return builder.getYielded(mapping);
}

SmallVector<Value> pcf::buildLoops(StepBuilder &builder, Order &order) {
  RewriterBase &rewriter = builder.rewriter;
  scf::ForOp loop = builder.plain.loop;
  AffineBuilder &math = builder.math;
  int64_t step = builder.plain.step, ahead = builder.buffers;
  builder.fillFirst(ahead);
  auto carried = llvm::to_vector_of<Value>(loop.getInitArgs());
  carried.append(order.enter());

  // With two buffers an iteration is two steps, so that LDS offsets are
  // constant.
  int64_t stride = ahead * step;
  Value hotEnd = builder.buildAtLeastZero(
      (builder.end - stride).floorDiv(stride) * stride);
  if (!isZeroInteger(hotEnd))
    builder.addLoop(
        loop.getLowerBound(), hotEnd, stride, carried, [&](AffineExpr k) {
          for (int64_t buffer : llvm::seq(ahead))
            carried = order.build(
                {math.buildValue(k + buffer * step),
                 rewriter.getIndexAttr(buffer),
                 rewriter.getIndexAttr(1 - buffer),
                 Fetch{math.buildValue(k + (buffer + ahead) * step), true}},
                carried);
        });
  if (!builder.usesAsyncCopies &&
      isEqualConstantIntOrValue(hotEnd, builder.last) &&
      getConstantIntValue(loop.getUpperBound()) > 0)
    carried = order.build({builder.last}, carried);
  else
    builder.addLoop(
        hotEnd, loop.getUpperBound(), step, carried, [&](AffineExpr k) {
          carried =
              order.build({math.buildValue(k), math.build(k.floorDiv(step) % 2),
                           math.build((k.floorDiv(step) + 1) % 2),
                           builder.fetchOrRepeat(k + stride)},
                          carried);
        });

  return builder.finish(carried, [&] { order.leave(); });
}

SmallVector<Value> pcf::buildLockstep(StepBuilder &builder) {
  Order order(builder);
  return buildLoops(builder, order);
}
