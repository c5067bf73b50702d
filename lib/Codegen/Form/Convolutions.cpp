// A convolution is a product whose one factor is a window that moves over an
// image. The pixels that are adjacent in the result become one loop, and the
// channels the last of K, so that each row of a step is one run of memory:
//
//   %nhwc = transpose %image        %frsc = transpose %filter
//   %window[n, p, r, s, c] = (pad %nhwc)[n, p / W + r, p mod W + s, c]
//   %sums[n, f, p] += %window[n, p, r, s, c] * %frsc[f, r, s, c]

#include "Analysis/Contraction.h"
#include "Analysis/ElementTypes.h"
#include "Analysis/Operand.h"
#include "Codegen/Form/Form.h"
#include "Codegen/Plan/Cost.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"
#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pcf;
using Groups = SmallVector<ReassociationIndices>;

namespace {
/// A tensor, and its indices in the loops of a root.
struct Indexed {
  Value tensor;
  SmallVector<AffineExpr> indices;

  /// The dimension that is just `loop`.
  std::optional<int64_t> find(unsigned loop) const {
    const auto *found =
        llvm::find(indices, getAffineDimExpr(loop, tensor.getContext()));
    return found == indices.end() ? std::nullopt
                                  : std::optional(found - indices.begin());
  }
};

class Convolution {
public:
  Convolution(RewriterBase &rewriter, linalg::GenericOp root, unsigned input,
              const WindowView &view);

  /// False if it is best left as it is.
  bool decide(const Target &target);
  void build();

private:
  bool repackingPays(const Target &target) const;
  Value buildCopy(Value source, ArrayRef<AffineExpr> indices,
                  ArrayRef<OpFoldResult> shape);
  void moveChannelsLast(Indexed &operand);
  void padImage();
  void trimImage(ArrayRef<AffineExpr> before);
  void joinPixels();
  Indexed buildWindow();

  RewriterBase &rewriter;
  /// Whether a dynamic side of the image may go on past the last window.
  bool mayOverhang = false;
  linalg::GenericOp root;
  Location loc;
  unsigned input;
  Contraction contraction;
  SmallVector<int64_t> ranges;
  /// The image is without its padding, and its indices are those with it.
  Indexed image, filter, result;
  tensor::PadOp pad;
  SmallVector<int64_t> low, high;
  /// The reductions that walk the filter's taps, and the one over the channels.
  SmallVector<unsigned> taps;
  unsigned channels = 0;
  bool repacks = false;
  /// Of the loops, once the pixels are joined. One that is gone has none.
  SmallVector<OpFoldResult> sizes;
  /// The dimensions of the result that are then one.
  Groups joined;
};
} // namespace

Convolution::Convolution(RewriterBase &rewriter, linalg::GenericOp root,
                         unsigned input, const WindowView &view)
    : rewriter(rewriter), root(root), loc(root.getLoc()), input(input),
      contraction(Contraction::match(root).value_or(Contraction())),
      ranges(root.getStaticLoopRanges()) {
  SmallVector<AffineMap> maps = root.getIndexingMapsArray();
  AffineMap window = root.getOperand(input)
                         .getDefiningOp<linalg::LinalgOp>()
                         .getIndexingMapsArray()
                         .front();
  image = {view.whole,
           llvm::to_vector(window.compose(maps[input]).getResults())};
  filter = {root.getOperand(1 - input),
            llvm::to_vector(maps[1 - input].getResults())};
  result = {root.getOperand(2), llvm::to_vector(maps[2].getResults())};
  if (view.padded != view.whole) {
    pad = view.padded.getDefiningOp<tensor::PadOp>();
    low.assign(pad.getStaticLow());
    high.assign(pad.getStaticHigh());
  }
}

/// Without it each element of the window is a load of its own, with its own
/// mask.
bool Convolution::repackingPays(const Target &target) const {
  constexpr double kNarrowLoadInstructions = 64, kUsualSide = 128;
  auto count = [&](ArrayRef<unsigned> loops) {
    double product = 1;
    for (unsigned loop : loops)
      product *= real(ShapedType::isStatic(ranges[loop]) ? ranges[loop] : 1);
    return product;
  };
  bool isRow = contraction.isRowInput(input);
  const Chip &chip = target.getChip();
  CostParams params = target.getCostParams();
  double pixels = count(isRow ? contraction.rows : contraction.columns) *
                  count(contraction.batch),
         passes =
             std::ceil(count(isRow ? contraction.columns : contraction.rows) /
                       kUsualSide);
  double units = std::min(real(chip.computeUnits),
                          std::ceil(pixels / kUsualSide) * passes);
  double narrow = pixels * count(contraction.depth) * passes *
                  kNarrowLoadInstructions * params.unitIssue /
                  (units * real(target.getResources().lanes));
  double bytes =
      pixels * real(ranges[channels] * getElementBytes(image.tensor.getType()));
  return narrow > 2 * (params.launch + 2 * params.latency +
                       bytes / chip.bytesPerSecond * chip.clockHz);
}

bool Convolution::decide(const Target &target) {
  constexpr int64_t kFewestChannels = 16;
  auto walked = llvm::filter_to_vector(contraction.depth, [&](unsigned loop) {
    return image.find(loop).has_value();
  });
  if (walked.size() != 1 || contraction.rows.empty() ||
      contraction.columns.empty() || isPacked(image.tensor.getType()) ||
      isPacked(filter.tensor.getType()) || !filter.find(walked.front()))
    return false;
  channels = walked.front();
  for (unsigned loop : contraction.depth) {
    if (ShapedType::isDynamic(ranges[loop]) || !filter.find(loop))
      return false;
    if (loop != channels && ranges[loop] != 1)
      taps.push_back(loop);
  }
  if (taps.empty() || image.find(channels) == std::ssize(image.indices) - 1) {
    repacks = !taps.empty() && repackingPays(target);
    return true;
  }
  repacks = ranges[channels] >= kFewestChannels && repackingPays(target);
  return repacks;
}

Value Convolution::buildCopy(Value source, ArrayRef<AffineExpr> indices,
                             ArrayRef<OpFoldResult> shape) {
  return buildIndexedCopy(
      rewriter, loc, source,
      AffineMap::get(shape.size(), 0, indices, root.getContext()), shape);
}

/// In a kernel of its own. What follows the channels is one dimension there,
/// which has longer runs.
void Convolution::moveChannelsLast(Indexed &operand) {
  int64_t dim = operand.find(channels).value_or(0),
          rank = std::ssize(operand.indices);
  if (dim == rank - 1)
    return;
  auto rotate = [&](auto &list) {
    std::rotate(list.begin() + dim, list.begin() + dim + 1, list.end());
  };
  SmallVector<OpFoldResult> shape = buildSizes(rewriter, loc, operand.tensor);
  rotate(shape);
  rotate(operand.indices);
  if (&operand == &image && pad) {
    rotate(low);
    rotate(high);
  }
  Groups groups = listSingles(dim + 1);
  groups.push_back(llvm::to_vector<2>(llvm::seq(dim + 1, rank)));
  Value flat = rewriter.createOrFold<tensor::CollapseShapeOp>(
      loc, operand.tensor, groups);
  SmallVector<OpFoldResult> turned = buildSizes(rewriter, loc, flat);
  auto indices =
      llvm::to_vector(rewriter.getMultiDimIdentityMap(dim + 2).getResults());
  std::swap(turned[dim], turned.back());
  std::swap(indices[dim], indices.back());
  Value copy = buildCopy(flat, indices, turned);
  markRoot(copy.getDefiningOp());
  groups[dim] = llvm::to_vector<2>(llvm::seq(dim, rank - 1));
  groups.back() = {rank - 1};
  operand.tensor = rewriter.createOrFold<tensor::ExpandShapeOp>(
      loc,
      RankedTensorType::get(decomposeMixedValues(shape).first,
                            getElementTypeOrSelf(copy)),
      copy, groups, shape);
}

void Convolution::padImage() {
  if (!pad)
    return;
  Value zero = arith::ConstantOp::create(
      rewriter, loc, rewriter.getZeroAttr(getElementTypeOrSelf(image.tensor)));
  image.tensor = tensor::PadOp::create(
      rewriter, loc, Type(), image.tensor,
      getAsIndexOpFoldResult(root.getContext(), low),
      getAsIndexOpFoldResult(root.getContext(), high), zero);
}

/// A window need not reach the end of the image, but a plain loop must.
void Convolution::trimImage(ArrayRef<AffineExpr> before) {
  SmallVector<OpFoldResult> whole = buildSizes(rewriter, loc, image.tensor),
                            used = whole;
  for (auto [index, old, size] : llvm::zip_equal(image.indices, before, used)) {
    if (isa<AffineDimExpr>(old))
      continue;
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      size = sizes[loop.getPosition()];
    else
      mayOverhang |= !getConstantIntValue(size);
  }
  if (used == whole)
    return;
  image.tensor = takeCorner(rewriter, loc, image.tensor, used);
}

/// The first loop of each run takes on the others. Reductions of one iteration
/// go too.
void Convolution::joinPixels() {
  ArrayRef<unsigned> own =
      contraction.isRowInput(input) ? contraction.rows : contraction.columns;
  auto getLoop = [&](int64_t dim) {
    return cast<AffineDimExpr>(result.indices[dim]).getPosition();
  };
  for (int64_t dim : llvm::seq(std::ssize(result.indices))) {
    if (!dim || !llvm::is_contained(own, getLoop(dim)) ||
        !llvm::is_contained(own, getLoop(dim - 1)) ||
        ShapedType::isDynamic(ranges[getLoop(dim)]))
      joined.emplace_back();
    joined.back().push_back(dim);
  }
  Value init = rewriter.createOrFold<tensor::CollapseShapeOp>(
      loc, result.tensor, joined);
  sizes.resize(ranges.size());
  SmallVector<AffineExpr> loops(ranges.size(),
                                rewriter.getAffineConstantExpr(0)),
      indices;
  for (auto [group, size] :
       llvm::zip_equal(joined, buildSizes(rewriter, loc, init))) {
    AffineExpr pixel = indices.emplace_back(result.indices[group.front()]);
    for (int64_t dim : llvm::reverse(ArrayRef(group).drop_front())) {
      loops[getLoop(dim)] = pixel % ranges[getLoop(dim)];
      pixel = pixel.floorDiv(ranges[getLoop(dim)]);
    }
    loops[getLoop(group.front())] = pixel;
    sizes[getLoop(group.front())] = size;
  }
  result = {init, indices};
  for (unsigned loop : llvm::concat<const unsigned>(taps, ArrayRef(channels))) {
    loops[loop] = rewriter.getAffineDimExpr(loop);
    sizes[loop] = rewriter.getIndexAttr(ranges[loop]);
  }
  SmallVector<AffineExpr> before = image.indices;
  for (Indexed *operand : {&image, &filter})
    for (AffineExpr &index : operand->indices)
      index = index.replaceDims(loops);
  trimImage(before);

  Groups kept;
  ReassociationIndices pending;
  for (auto [dim, index] : llvm::enumerate(filter.indices)) {
    pending.push_back(static_cast<int64_t>(dim));
    if (index != 0)
      kept.push_back(std::exchange(pending, {}));
  }
  kept.back().append(pending);
  filter.tensor =
      rewriter.createOrFold<tensor::CollapseShapeOp>(loc, filter.tensor, kept);
  llvm::erase(filter.indices, rewriter.getAffineConstantExpr(0));
}

/// Its dimensions are the loops that it varies along, in the order of the
/// image.
Indexed Convolution::buildWindow() {
  SetVector<unsigned> loops;
  for (AffineExpr index : image.indices)
    for (unsigned loop : llvm::seq(ranges.size()))
      if (index.isFunctionOfDim(loop))
        loops.insert(loop);
  for (auto [loop, size] : llvm::enumerate(sizes))
    if (size && !filter.find(loop) && !loops.contains(loop))
      loops.insert(loop);
  SmallVector<AffineExpr> toWindow(ranges.size(),
                                   rewriter.getAffineConstantExpr(0));
  Indexed window;
  SmallVector<OpFoldResult> shape;
  for (unsigned loop : loops) {
    toWindow[loop] = rewriter.getAffineDimExpr(shape.size());
    shape.push_back(sizes[loop]);
    window.indices.push_back(rewriter.getAffineDimExpr(loop));
  }
  auto indices = llvm::map_to_vector(image.indices, [&](AffineExpr index) {
    return index.replaceDims(toWindow);
  });

  // A single tap without a stride reads the image as it is, with its pixels
  // joined.
  ArrayRef<int64_t> whole = cast<ShapedType>(image.tensor.getType()).getShape();
  SmallVector<int64_t> wanted = decomposeMixedValues(shape).first;
  if (std::optional<Groups> groups =
          taps.empty() ? getReassociationIndicesForCollapse(whole, wanted)
                       : std::nullopt;
      groups && llvm::all_of(llvm::enumerate(*groups), [&](auto group) {
        AffineExpr flat = indices[group.value().front()];
        for (int64_t dim : llvm::drop_begin(group.value()))
          flat = flat * whole[dim] + indices[dim];
        return simplifyAffineExpr(flat, shape.size(), 0) ==
               rewriter.getAffineDimExpr(group.index());
      })) {
    window.tensor =
        tensor::CollapseShapeOp::create(rewriter, loc, image.tensor, *groups);
    if (mayOverhang)
      window.tensor = takeCorner(rewriter, loc, window.tensor, shape);
    return window;
  }
  window.tensor = buildCopy(image.tensor, indices, shape);
  // With a stride it is smaller than the image, and worth a kernel unless its
  // rows are whole.
  if (taps.empty() && loops.back() != channels)
    markRoot(window.tensor.getDefiningOp());
  return window;
}

void Convolution::build() {
  rewriter.setInsertionPoint(root);
  if (repacks) {
    moveChannelsLast(image);
    if (llvm::any_of(contraction.depth, [&](unsigned loop) {
          return filter.find(loop) == std::ssize(filter.indices) - 1;
        }))
      moveChannelsLast(filter);
  }
  padImage();
  joinPixels();
  std::array<Indexed, 3> operands{filter, filter, result};
  operands[input] = buildWindow();

  SmallVector<AffineExpr> loops(ranges.size(),
                                rewriter.getAffineConstantExpr(0));
  SmallVector<utils::IteratorType> kinds;
  for (auto [loop, kind] : llvm::enumerate(root.getIteratorTypesArray()))
    if (sizes[loop]) {
      loops[loop] = rewriter.getAffineDimExpr(kinds.size());
      kinds.push_back(kind);
    }
  auto maps = llvm::map_to_vector(operands, [&](const Indexed &operand) {
    return AffineMap::get(ranges.size(), 0, operand.indices, root.getContext())
        .replaceDimsAndSymbols(loops, {}, kinds.size(), 0);
  });
  auto flat = linalg::GenericOp::create(
      rewriter, loc, result.tensor.getType(),
      ValueRange{operands[0].tensor, operands[1].tensor}, result.tensor, maps,
      kinds);
  flat.getRegion().takeBody(root.getRegion());
  Value init = root.getOperand(2);
  rewriter.replaceOp(root, rewriter.createOrFold<tensor::ExpandShapeOp>(
                               loc, init.getType(), flat.getResult(0), joined,
                               buildSizes(rewriter, loc, init)));
}

bool pcf::flattenConvolutions(RewriterBase &rewriter, Block &block,
                              const Target &target) {
  bool hasChanged = false;
  for (auto root : llvm::to_vector(block.getOps<linalg::GenericOp>())) {
    if (root.getNumDpsInputs() != 2 || root.getNumResults() != 1 ||
        !root->getDiscardableAttrDictionary().empty() ||
        !Contraction::match(root) ||
        llvm::is_contained(root.getStaticLoopRanges(), 0))
      continue;
    for (unsigned input : {0, 1}) {
      std::optional<WindowView> view =
          WindowView::match(root.getOperand(input));
      if (!view)
        continue;
      if (Convolution convolution(rewriter, root, input, *view);
          convolution.decide(target)) {
        convolution.build();
        hasChanged = true;
      }
      break;
    }
  }
  return hasChanged;
}
