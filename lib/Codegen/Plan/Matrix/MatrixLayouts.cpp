// Derives the layouts of a matrix kernel from its shape.

#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Codegen/Plan/LayoutDims.h"
#include "Codegen/Plan/Matrix/MatrixShape.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using pcf_gpu::Instruction;
using pcf_gpu::LayoutAttr;

constexpr int64_t kMaskedRun = 4;

bool pcf::isDepthStrided(linalg::LinalgOp root, const Contraction &contraction,
                         unsigned input) {
  std::optional<unsigned> innermost =
      getInnermostLoop(root, root.getDpsInputOperand(input));
  return innermost &&
         llvm::is_contained(contraction.isRowInput(input) ? contraction.rows
                                                          : contraction.columns,
                            *innermost);
}

bool pcf::liesInPanels(linalg::LinalgOp root, const Contraction &contraction,
                       unsigned input, const Instruction &instruction) {
  return instruction.lhs.type.isFloat(16) &&
         isDepthStrided(root, contraction, input);
}

namespace {
class LayoutBuilder {
public:
  LayoutBuilder(const Problem &problem, const Contraction &contraction,
                const MatrixShape &shape)
      : problem(problem), contraction(contraction), shape(shape),
        instruction(shape.instruction.describe()),
        context(shape.instruction.getContext()), lanes(instruction.getLanes()),
        reads(problem.target.getResources().reads) {
    bindDims(context, wave, lane);
  }

  pcf_gpu::PromotionAttr buildPromotion(unsigned input) const;
  pcf_gpu::PromotionAttr buildScales(unsigned input) const;
  pcf_gpu::PromotionAttr buildLines(unsigned input) const;
  LayoutAttr buildAccumulator() const;

private:
  AffineExpr getDim(unsigned position) const {
    return getAffineDimExpr(position, context);
  }
  /// Whether it is the reads that transpose an operand whose K is strided.
  bool readsTranspose(unsigned input) const {
    return shape.usesAsyncCopies() ||
           (reads.hasLdmatrix && getFeed(input).getBytes() == 2);
  }
  Feed getFeed(unsigned input) const {
    return Feed::of(problem, contraction, shape, input);
  }
  bool hasMaskedRuns(unsigned input) const;
  Layout buildRowCopy(int64_t extent, int64_t depth, int64_t run) const;
  Layout buildFragments(bool isRow, const Feed &feed) const;
  Layout swizzle(Layout shared, const Layout &copy, const Layout &fragments,
                 int64_t bytes) const;
  pcf_gpu::PromotionAttr assemble(unsigned input, const Layout &copy,
                                  const Layout &shared,
                                  const Layout &fragments) const;
  bool isInterleaved(bool isRow) const;
  AffineExpr getPosition(bool isRow, AffineExpr block, AffineExpr fragment,
                         AffineExpr index) const;
  Layout makeLayout(ArrayRef<int64_t> domain,
                    ArrayRef<AffineExpr> results) const;
  SmallVector<BankAccess> getBankAccesses(const Layout &threads,
                                          const Layout &shared, int64_t bytes,
                                          bool isWrite) const;

  const Problem &problem;
  const Contraction &contraction;
  const MatrixShape &shape;
  Instruction instruction;
  MLIRContext *context;
  int64_t lanes;
  SharedReads reads;
  AffineExpr wave, lane;
};
} // namespace

Layout LayoutBuilder::makeLayout(ArrayRef<int64_t> domain,
                                 ArrayRef<AffineExpr> results) const {
  // An index that is always zero only clutters the IR.
  auto indices = llvm::map_to_vector(llvm::seq(domain.size()), [&](size_t dim) {
    return domain[dim] == 1 ? getAffineConstantExpr(0, context) : getDim(dim);
  });
  auto map = AffineMap::get(domain.size(), 0, results, context);
  return {llvm::to_vector(domain),
          map.replaceDimsAndSymbols(indices, {}, domain.size(), 0)};
}

/// Whether a lane's fragments are adjacent rows of the operand tile. That gives
/// it adjacent columns of the result, and wide reads where K is strided. A
/// transposing read needs the rows of adjacent lanes adjacent instead.
bool LayoutBuilder::isInterleaved(bool isRow) const {
  // The two products of attention must agree on their rows.
  if (shape.roles || (isRow && shape.columnRun))
    return false;
  for (const Factor &factor : contraction.getFactors())
    if (contraction.isRowInput(factor.input) == isRow &&
        isDepthStrided(problem.root, contraction, factor.input))
      return !readsTranspose(factor.input);
  return !isRow;
}

/// Where row `index` of one of a wave's fragments lies along a side of the
/// tile.
AffineExpr LayoutBuilder::getPosition(bool isRow, AffineExpr block,
                                      AffineExpr fragment,
                                      AffineExpr index) const {
  const Side &side = shape.getSide(isRow);
  AffineExpr share = isRow ? wave.floorDiv(shape.columns.waves) : wave;
  if (side.waves == 1 || (!isRow && shape.rows.waves > 1))
    share = share % side.waves;
  // The waves of a group are neighbours, and lie along the rows.
  if (shape.roles)
    share = isRow ? wave % side.waves
                  : wave.floorDiv(shape.rows.waves) % side.waves;
  AffineExpr start =
      (block * side.waves + share) * (side.fragments * side.length);
  if (int64_t length = instruction.getResultElements();
      !isRow && shape.columnRun) {
    int64_t together = shape.columnRun / length;
    return start + fragment.floorDiv(together) * (together * side.length) +
           fragment % together * length +
           index.floorDiv(length) * shape.columnRun + index % length;
  }
  return start + (isInterleaved(isRow) ? index * side.fragments + fragment
                                       : fragment * side.length + index);
}

/// The instructions with which the first wave moves its first piece.
SmallVector<BankAccess> LayoutBuilder::getBankAccesses(const Layout &threads,
                                                       const Layout &shared,
                                                       int64_t bytes,
                                                       bool isWrite) const {
  SmallVector<ThreadTable> offsets;
  for (int64_t i : llvm::seq(threads.domain[kPieceRowDim]))
    for (int64_t j : llvm::seq(threads.domain[kPieceDepthDim]))
      offsets.push_back(
          llvm::map_to_vector<0>(llvm::seq(lanes), [&](int64_t id) {
            return shared.at(threads.at({0, id, 0, i, j})).front();
          }));
  SmallVector<SharedAccess> accesses =
      groupSharedAccesses(offsets, bytes, isWrite ? SharedReads() : reads);
  // The others differ from the first by a constant, and mostly conflict alike.
  int64_t width = accesses.front().getNamedBytes(bytes);
  return {{&problem.target.getBankModel(width, isWrite), width,
           getNamedOffsets(accesses.front(), offsets, bytes, context),
           std::ssize(accesses) * threads.domain[kPieceDim]}};
}

/// Where a row may end anywhere, each element of a run needs a mask. A head
/// never does. Both lengths of run are right, and tiling changes what is known
/// of the rows, so a plan keeps the one that it has.
bool LayoutBuilder::hasMaskedRuns(unsigned input) const {
  if (shape.usesAsyncCopies() || problem.root->hasAttr(pcf_gpu::kAttentionAttr))
    return false;
  size_t along = isDepthStrided(problem.root, contraction, input)
                     ? kPieceRowDim
                     : kPieceDepthDim;
  if (ArrayAttr given = problem.given.promotions)
    for (auto promotion : given.getAsRange<pcf_gpu::PromotionAttr>())
      if (Layout copy = promotion.getCopy().getValue();
          promotion.getInput() == input && along < copy.domain.size())
        return copy.domain[along] <= kMaskedRun;
  auto source = OperandSource::of(problem.root->getOperand(input));
  return !source.isComputed && ShapedType::isDynamic(source.rowLength) &&
         source.run == 1;
}

/// Adjacent lanes copy adjacent runs of a row.
Layout LayoutBuilder::buildRowCopy(int64_t extent, int64_t depth,
                                   int64_t run) const {
  int64_t threads = shape.getWaves() * lanes, perRow = depth / run;
  AffineExpr unit = getDim(2) * threads + wave * lanes + lane;
  return makeLayout({shape.getWaves(), lanes,
                     llvm::divideCeilSigned(extent * perRow, threads), 1, run},
                    {unit.floorDiv(perRow), unit % perRow * run + getDim(4)});
}

Layout LayoutBuilder::buildFragments(bool isRow, const Feed &feed) const {
  const Side &side = shape.getSide(isRow);
  SmallVector<AffineExpr> operand =
      instruction.getSide(isRow).layout.at(ArrayRef(lane));
  int64_t laneDepth = llvm::divideCeilSigned(feed.depth, instruction.parts);
  AffineExpr inRow = getDim(4);
  if (feed.run < laneDepth)
    inRow = inRow.floorDiv(feed.run) * (feed.run * instruction.parts) +
            inRow % feed.run;
  return makeLayout(
      {shape.getWaves(), lanes, side.blocks, side.fragments, laneDepth},
      {getPosition(isRow, getDim(2), getDim(3), operand[0]),
       operand[1] * feed.run + inRow});
}

pcf_gpu::PromotionAttr LayoutBuilder::assemble(unsigned input,
                                               const Layout &copy,
                                               const Layout &shared,
                                               const Layout &fragments) const {
  Feed feed = getFeed(input);
  Type own = instruction.getSide(contraction.isRowInput(input)).type;
  auto unlessUsual = [](int64_t number, int64_t usual) {
    return number == usual ? std::nullopt : std::optional(number);
  };
  return pcf_gpu::PromotionAttr::get(
      context, input, LayoutAttr::get(context, copy),
      LayoutAttr::get(context, shared), LayoutAttr::get(context, fragments),
      feed.element == own && !feed.isDecoded ? Type() : feed.element,
      unlessUsual(feed.rounds,
                  feed.depth / instruction.getRoundDepth(feed.depth)),
      unlessUsual(feed.run, instruction.getRun(feed.depth)));
}

/// What a lane reads at once lies side by side: the scales of its columns, or
/// those that it gives to the instructions of a step.
pcf_gpu::PromotionAttr LayoutBuilder::buildScales(unsigned input) const {
  bool isRow = contraction.isRowInput(input);
  Feed feed = getFeed(input);
  int64_t extent = feed.rows, parts = instruction.parts;
  AffineExpr row = getDim(0), k = getDim(1);
  AffineExpr offset = k * extent + row;
  if (instruction.scaledDepth) {
    const Side &side = shape.getSide(isRow);
    int64_t each = feed.depth / parts, block = side.fragments * side.length;
    AffineExpr inBlock = row % block;
    auto [index, fragment] =
        isInterleaved(isRow)
            ? std::pair(inBlock.floorDiv(side.fragments), row % side.fragments)
            : std::pair(row % side.length, inBlock.floorDiv(side.length));
    auto [part, turn] = feed.run > 1 ? std::pair(k.floorDiv(each), k % each)
                                     : std::pair(k % parts, k.floorDiv(parts));
    offset = (((row.floorDiv(block) * side.length + index) * parts + part) *
                  side.fragments +
              fragment) *
                 each +
             turn;
  }
  return assemble(input, buildRowCopy(extent, feed.depth, feed.copied),
                  makeLayout({extent, feed.depth}, offset),
                  buildFragments(isRow, feed));
}

Layout LayoutBuilder::swizzle(Layout shared, const Layout &copy,
                              const Layout &fragments, int64_t bytes) const {
  Builder builder(context);
  auto [known, isNew] =
      problem.options.swizzled.try_emplace(builder.getArrayAttr(
          {pcf_gpu::LayoutAttr::get(context, shared),
           pcf_gpu::LayoutAttr::get(context, copy),
           pcf_gpu::LayoutAttr::get(context, fragments),
           builder.getDenseI64ArrayAttr({bytes, shape.usesAsyncCopies(),
                                         reads.canTranspose, reads.hasLdmatrix,
                                         reads.pairedRow})}));
  if (!isNew)
    return known->second;
  // Reads must not conflict; writes are fewer, and an asynchronous one is
  // linear.
  constexpr int64_t kReadPriority = 16;
  SmallVector<BankAccess> accesses =
      getBankAccesses(fragments, shared, bytes, /*isWrite=*/false);
  accesses.front().weight *= kReadPriority;
  if (!shape.usesAsyncCopies())
    accesses.append(getBankAccesses(copy, shared, bytes, /*isWrite=*/true));
  chooseSwizzle(shared, accesses, bytes);
  return known->second = shared;
}

pcf_gpu::PromotionAttr LayoutBuilder::buildPromotion(unsigned input) const {
  bool isRow = contraction.isRowInput(input);
  Feed feed = getFeed(input);
  int64_t extent = shape.getSide(isRow).getExtent(), depth = feed.depth,
          bytes = feed.getBytes();
  int64_t threads = shape.getWaves() * lanes;
  AffineExpr piece = getDim(2), i = getDim(3), j = getDim(4);
  AffineExpr unit = piece * threads + wave * lanes + lane;
  AffineExpr row = getDim(0), k = getDim(1);
  int64_t longest = kMaxAccessBytes / bytes;
  if (hasMaskedRuns(input))
    longest = std::min(longest, kMaskedRun);

  Layout copy, shared;
  if (!isDepthStrided(problem.root, contraction, input)) {
    int64_t run = getRunLimit(contraction.depth, shape.tile,
                              std::gcd(longest, depth) * feed.packing);
    copy = buildRowCopy(extent, depth, run / feed.packing);
    shared = makeLayout({extent, depth}, row * depth + k);
  } else {
    // A lane loads a run from each of a few adjacent k, and writes them with k
    // innermost. Unless the reads transpose, that is the whole transposition.
    int64_t run = getRunLimit(isRow ? contraction.rows : contraction.columns,
                              shape.tile, std::gcd(longest, extent));
    int64_t share = static_cast<int64_t>(
        llvm::bit_floor<uint64_t>(extent * depth / threads / run));
    if (shape.sparesReads && !readsTranspose(input) && share == 4 / bytes &&
        run > 1) {
      run /= 2;
      share *= 2;
    }
    int64_t stack = std::clamp<int64_t>(share, 4 / bytes, 8 / bytes);
    stack = readsTranspose(input)
                ? 1
                : std::gcd(std::max<int64_t>(stack, 1), feed.run);
    stack = getRunLimit(contraction.depth, shape.tile, stack);
    int64_t perStack = extent / run;
    copy = makeLayout(
        {shape.getWaves(), lanes,
         llvm::divideCeilSigned(depth / stack * perStack, threads), run, stack},
        {unit % perStack * run + i, unit.floorDiv(perStack) * stack + j});
    shared = makeLayout({extent, depth},
                        (k.floorDiv(stack) * extent + row) * stack + k % stack);
  }

  Layout fragments = buildFragments(isRow, feed);

  return assemble(input, copy, swizzle(shared, copy, fragments, bytes),
                  fragments);
}

/// For an instruction that reads shared memory, a tile is panels of lines. The
/// producers copy them in that order.
pcf_gpu::PromotionAttr LayoutBuilder::buildLines(unsigned input) const {
  bool isRow = contraction.isRowInput(input);
  const Side &side = shape.getSide(isRow);
  ArrayRef<unsigned> sideLoops = isRow ? contraction.rows : contraction.columns;
  bool isAcross = liesInPanels(problem.root, contraction, input, instruction);
  int64_t bytes = getElementBytes(instruction.lhs.type);
  int64_t extent = side.getExtent(), line = pcf_gpu::kLineBytes / bytes;
  int64_t lines = isAcross ? shape.depth : extent;
  AffineExpr along = getDim(!isAcross), across = getDim(isAcross);
  Layout shared =
      makeLayout({extent, shape.depth},
                 (along.floorDiv(line) * lines + across) * line + along % line);
  shared.swizzle = pcf_gpu::getLineSwizzle(pcf_gpu::kLineBytes, bytes);

  int64_t waves = shape.roles.getProducers(), longest = kMaxAccessBytes / bytes;
  AffineExpr piece = getDim(2), i = getDim(3), j = getDim(4);
  AffineExpr unit = (piece * waves + wave) * lanes + lane;
  auto makeCopy = [&](int64_t rows, int64_t depth, ArrayRef<AffineExpr> place) {
    return makeLayout({waves, lanes,
                       llvm::divideCeilSigned(extent * shape.depth,
                                              rows * depth * waves * lanes),
                       rows, depth},
                      place);
  };
  int64_t run = getRunLimit(isAcross ? sideLoops : contraction.depth,
                            shape.tile, longest);
  AffineExpr inLine =
      unit.floorDiv(line / run * lines) * line + unit % (line / run) * run;
  AffineExpr which = unit.floorDiv(line / run) % lines;
  Layout copy = isAcross ? makeCopy(run, 1, {inLine + i, which})
                         : makeCopy(1, run, {which, inLine + j});
  if (!isAcross && isDepthStrided(problem.root, contraction, input)) {
    // Lanes transpose squares, and their neighbours go on along the line.
    run = getRunLimit(sideLoops, shape.tile, longest);
    int64_t stack = getRunLimit(contraction.depth, shape.tile, 4 / bytes);
    int64_t perRow = shape.depth / stack;
    copy =
        makeCopy(run, stack,
                 {unit.floorDiv(perRow) * run + i, unit % perRow * stack + j});
  }

  AffineExpr zero = getAffineConstantExpr(0, context);
  int64_t group = instruction.groupWaves;
  AffineExpr first = getPosition(isRow, piece, zero, zero)
                         .replace(wave, wave.floorDiv(group) * group);
  Layout fragments =
      makeLayout({shape.getWaves(), lanes, side.blocks, 1, 1}, {first, zero});
  return assemble(input, copy, shared, fragments);
}

/// (wave, lane, row block, column block, column fragment, row fragment,
/// element) to (row, column).
LayoutAttr LayoutBuilder::buildAccumulator() const {
  SmallVector<AffineExpr> result = instruction.result.at({lane, getDim(6)});
  return LayoutAttr::get(
      context,
      makeLayout(
          {shape.getWaves(), lanes, shape.rows.blocks, shape.columns.blocks,
           shape.columns.fragments, shape.rows.fragments,
           instruction.getResultElements()},
          {getPosition(/*isRow=*/true, getDim(2), getDim(5), result[1]),
           getPosition(/*isRow=*/false, getDim(3), getDim(4), result[0])}));
}

PlanFields MatrixShape::toFields() const {
  Builder builder(instruction.getContext());
  return {.strategy = pcf_gpu::Strategy::Matrix,
          .tile = builder.getDenseI64ArrayAttr(tile),
          .waves = builder.getDenseI64ArrayAttr({rows.waves, columns.waves}),
          .instruction = instruction,
          .stages = stages};
}

PlanFields pcf::buildMatrixPlan(const Problem &problem,
                                const Contraction &contraction,
                                const MatrixShape &shape) {
  if (problem.isTrial)
    return shape.toFields();
  Builder builder(shape.instruction.getContext());
  LayoutBuilder layouts(problem, contraction, shape);
  SmallVector<Attribute> promotions;
  for (const Factor &factor : contraction.getFactors())
    promotions.push_back(shape.roles ? layouts.buildLines(factor.input)
                                     : layouts.buildPromotion(factor.input));
  // Consumers read their scales straight from memory.
  for (unsigned input :
       shape.roles ? SmallVector<unsigned>() : contraction.getScales())
    promotions.push_back(layouts.buildScales(input));
  PlanFields plan = shape.toFields();
  plan.promotions = builder.getArrayAttr(promotions);
  plan.accumulator = layouts.buildAccumulator();
  return plan;
}
