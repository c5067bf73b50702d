#include "Analysis/RootLoops.h"
#include "Analysis/Slide.h"
#include "Codegen/Distribute/Tile.h"
#include "Codegen/Plan/Problem.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::pcf;

static SmallVector<Value> readInits(LaneBuilder &lane, const Window &window) {
  return llvm::map_to_vector(
      lane.root.getDpsInitsMutable(), [&](OpOperand &init) {
        return lane.math.read(
            init.get(),
            window.through(lane.root.getMatchingIndexingMap(&init)));
      });
}

/// The runs that each tap sees, cut from aligned runs that are read once.
static SmallVector<Value> readTaps(LaneBuilder &lane, const Slide &slide,
                                   const Window &window) {
  RewriterBase &rewriter = lane.rewriter;
  int64_t run = window.shape[slide.along];
  AffineExpr element = rewriter.getAffineDimExpr(slide.along);
  // The pieces serve all results of the run, so only its start need be inside.
  auto dropElement = [&](AffineExpr &expr) {
    expr = expr.replace(element, rewriter.getAffineConstantExpr(0));
  };
  Window row = window.through(lane.root.getMatchingIndexingMap(slide.input));
  dropElement(row.coordinates.back());
  for (Window::Bound &bound : row.bounds)
    dropElement(bound.index);
  Value tensor = slide.input->get();
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
      slice && slice.hasUnitStride() && slice.getDroppedDims().none()) {
    for (auto [coordinate, offset] :
         llvm::zip_equal(row.coordinates, slice.getMixedOffsets()))
      coordinate = coordinate + lane.math.getExpr(offset);
    tensor = slice.getSource();
  }
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  Value filler = pad ? pad.getConstantPaddingValue() : Value();
  if (filler && (pad.getStaticLow().back() < 0 ||
                 pad.getRegion().isAncestor(filler.getParentRegion())))
    filler = nullptr;
  int64_t low = filler ? pad.getStaticLow().back() : 0;
  AffineExpr start = row.coordinates.back(),
             length =
                 lane.math.getExpr(buildSizes(rewriter, lane.loc,
                                              filler ? pad.getSource() : tensor)
                                       .back());

  int64_t first = llvm::divideFloorSigned(-low, run) * run + low,
          end =
              (run - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
  SmallVector<Value> elements;
  for (int64_t at = first; at < end; at += run) {
    Window piece = row;
    piece.coordinates.back() = start + at + element;
    Window::Bound inside{piece.coordinates.back() - low, length};
    piece.bounds.push_back(inside);
    Value value = lane.math.read(tensor, piece);
    if (filler)
      value = lane.math.select(piece, inside, value,
                               lane.math.splat(piece, filler));
    llvm::append_range(
        elements,
        vector::ToElementsOp::create(rewriter, lane.loc, value).getResults());
  }
  auto type = VectorType::get(window.shape, elements.front().getType());
  return llvm::map_to_vector(llvm::seq(slide.taps), [&](int64_t tap) -> Value {
    return vector::FromElementsOp::create(
        rewriter, lane.loc, type,
        llvm::map_to_vector(llvm::seq(run), [&](int64_t index) {
          return elements[index * slide.stride + tap * slide.dilation - first];
        }));
  });
}

static SmallVector<Value> applyToTaps(LaneBuilder &lane, const Slide &slide,
                                      Window window, ValueRange sums) {
  SmallVector<Value> results = sums;
  for (Value run : readTaps(lane, slide, window)) {
    SmallVector<Value> operands(lane.root.getNumDpsInputs());
    operands[slide.input->getOperandNumber()] = run;
    operands.append(results);
    results = lane.math.apply(lane.root, window, operands);
    window.coordinates[slide.tap] = window.coordinates[slide.tap] + 1;
  }
  return results;
}

/// The body applied to `sums` over all reductions, for the run of `window`.
static SmallVector<Value> applyInOrder(LaneBuilder &lane, Window window,
                                       ArrayRef<Value> sums) {
  linalg::LinalgOp root = lane.root;
  RewriterBase &rewriter = lane.rewriter;
  SmallVector<unsigned> loops = getReductionLoops(root);
  std::optional<Slide> slide = Slide::match(root);
  if (slide && window.shape[slide->along] > 1)
    loops.pop_back();
  else
    slide.reset();
  AffineExpr zero = rewriter.getAffineConstantExpr(0);
  auto ends = llvm::map_to_vector(loops, [&](unsigned loop) {
    return lane.math.buildValue(lane.sizes[loop]);
  });
  SmallVector<Value> starts(loops.size(), lane.math.buildValue(zero));
  SmallVector<Value> steps(loops.size(), lane.math.buildValue(zero + 1));
  return scf::buildLoopNest(
             rewriter, lane.loc, starts, ends, steps, sums,
             [&](OpBuilder &, Location, ValueRange indices,
                 ValueRange carried) {
               for (auto [loop, index] : llvm::zip_equal(loops, indices))
                 window.coordinates[loop] =
                     window.coordinates[loop] + lane.math.getExpr(index);
               if (slide)
                 return applyToTaps(lane, *slide, window, carried);
               SmallVector<Value> operands(root.getNumDpsInputs());
               llvm::append_range(operands, carried);
               return lane.math.apply(root, window, operands);
             })
      .results;
}

/// Likewise for a part of the terms, whose inits only the last to arrive folds
/// in.
static SmallVector<Tile> applyToPart(LaneBuilder &lane, const Layout &layout,
                                     const Window &window) {
  Reduction reduction = Reduction::match(lane.root).value_or(Reduction());
  auto neutrals =
      llvm::map_to_vector(reduction.folds, [&](const Reduction::Fold &fold) {
        return lane.math.splat(window, fold.neutral);
      });
  auto sums =
      llvm::map_to_vector(applyInOrder(lane, window, neutrals),
                          [&](Value sum) { return Tile{layout, {sum}}; });
  lane.math.forgetReads();
  buildStreamKFixup(lane, sums);
  for (auto [tile, fold, init] :
       llvm::zip_equal(sums, reduction.folds, readInits(lane, window)))
    tile.registers.front() =
        fold.build(lane.rewriter, lane.loc, init, tile.registers.front());
  return sums;
}

SmallVector<Tile> pcf::map(LaneBuilder &lane, const Layout &layout,
                           const Box &box) {
  linalg::LinalgOp root = lane.root;
  Window window{box.shape};
  for (auto [loop, start] : llvm::enumerate(box.start))
    window.coordinates.push_back(lane.math.getExpr(lane.math.build(start)) +
                                 lane.rewriter.getAffineDimExpr(loop));
  for (unsigned loop : getResultLoops(root))
    if (!lane.isInside(loop))
      window.bounds.push_back({window.coordinates[loop], lane.ends[loop]});
  // A vector needs a dimension, even if the op has no loop.
  if (box.shape.empty())
    window.shape.push_back(1);

  if (lane.plan.getStreamK())
    return applyToPart(lane, layout, window);
  SmallVector<Value> results =
      root.getNumReductionLoops()
          ? applyInOrder(lane, window, readInits(lane, window))
          : lane.math.apply(root, window,
                            SmallVector<Value>(root->getNumOperands()));
  return llvm::map_to_vector(
      results, [&](Value result) { return Tile{layout, {result}}; });
}

SmallVector<Value> pcf::mapToTerms(LaneBuilder &lane,
                                   const Reduction &reduction,
                                   ArrayRef<Tile> inputs, const Box &box,
                                   unsigned depth, ArrayRef<int64_t> output) {
  SmallVector<Value> operands = getRuns(lane, inputs, depth, output);
  Window window{{box.shape[depth]}};
  for (auto [loop, start] : llvm::enumerate(box.start)) {
    window.coordinates.push_back(
        (loop == depth ? start + lane.rewriter.getAffineDimExpr(0) : start) +
        output[loop]);
    if (!lane.isInside(loop))
      window.bounds.push_back({window.coordinates.back(), lane.sizes[loop]});
  }
  for (const Reduction::Fold &fold : reduction.folds)
    operands.push_back(lane.math.splat(window, fold.neutral));
  SmallVector<Window::Bound> end;
  if (!lane.isInside(depth))
    end.push_back({window.coordinates[depth], lane.sizes[depth]});
  SmallVector<Value> terms = lane.math.apply(lane.root, window, operands);
  for (auto [term, neutral] :
       llvm::zip_equal(terms, ArrayRef(operands).take_back(terms.size())))
    term = lane.math.select(window, end, term, neutral);
  return terms;
}
