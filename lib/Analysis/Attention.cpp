#include "Analysis/Attention.h"

#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pcf;

SmallVector<Value> Attention::getLimits() const {
  SmallVector<Value> inputs = linalg::LinalgOp(root).getDpsInputs();
  return llvm::to_vector(
      llvm::drop_begin(inputs, std::min<size_t>(FirstLimit, inputs.size())));
}

static linalg::LinalgOp getInnerSource(linalg::LinalgOp op) {
  auto source = op.getNumDpsInputs()
                    ? op->getOperand(0).getDefiningOp<linalg::LinalgOp>()
                    : nullptr;
  return pcf_gpu::isInner(source) ? source : nullptr;
}

std::optional<Attention> Attention::match(linalg::LinalgOp root) {
  Attention attention{.root = root,
                      .attribute = root->getAttrOfType<pcf_gpu::AttentionAttr>(
                          pcf_gpu::kAttentionAttr)};
  if (!attention.attribute)
    return std::nullopt;
  linalg::LinalgOp &product = attention.product = getInnerSource(root);
  if (isElementwise(product))
    product = getInnerSource(attention.scores = product);
  unsigned loops = root.getNumLoops();
  bool isProduct = product && product.getNumLoops() == loops &&
                   product.getNumDpsInputs() == 2 &&
                   product.hasOnlyProjectedPermutations();
  bool isRoot = loops >= 3 && root.getNumDpsInputs() >= 2 &&
                root->getNumResults() == 3 &&
                root.hasOnlyProjectedPermutations();
  if (!isProduct || !isRoot ||
      attention.attribute.getLower() > std::ssize(attention.getLimits()))
    return std::nullopt;

  Contraction shared{.columns = {loops - 2}, .depth = {loops - 1}};
  for (unsigned loop : llvm::seq(loops - 2)) {
    bool isBatch =
        llvm::any_of(std::array{product, root}, [&](linalg::LinalgOp op) {
          return op.getIndexingMapsArray()[1].isFunctionOfDim(loop);
        });
    (isBatch ? shared.batch : shared.rows).push_back(loop);
  }
  auto withFactors = [&](linalg::LinalgOp op) {
    Contraction contraction = shared;
    contraction.products.push_back(
        {{0, getElementTypeOrSelf(op->getOperand(0))},
         {1, getElementTypeOrSelf(op->getOperand(1))}});
    return contraction;
  };
  attention.first = withFactors(product);
  attention.second = withFactors(root);
  return shared.rows.empty() ? std::nullopt : std::optional(attention);
}

SmallVector<Value> pcf::mergeAttention(OpBuilder &builder, Location loc,
                                       ValueRange earlier, ValueRange later) {
  Value peak = arith::MaxNumFOp::create(
      builder, loc, earlier[Attention::RowMax], later[Attention::RowMax]);
  auto getShare = [&](ValueRange part) -> Value {
    return math::ExpOp::create(
        builder, loc,
        arith::SubFOp::create(builder, loc, part[Attention::RowMax], peak));
  };
  Value first = getShare(earlier), second = getShare(later);
  auto add = [&](Attention::Result result) -> Value {
    Value kept = arith::MulFOp::create(builder, loc, earlier[result], first);
    return math::FmaOp::create(builder, loc, later[result], second, kept);
  };
  return {add(Attention::Sum), peak, add(Attention::RowSum)};
}
