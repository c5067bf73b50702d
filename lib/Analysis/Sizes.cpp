#include "Analysis/Sizes.h"

#include "Support/TensorSizes.h"
#include "pcf/Layout/Layout.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pcf;

int64_t SizeEvaluator::guess(std::optional<int64_t> size) {
  hasGuessed |= !size;
  return size.value_or(1);
}

int64_t SizeEvaluator::getSize(Value shaped, int64_t dim) {
  auto type = cast<ShapedType>(shaped.getType());
  if (dim < 0 || dim >= type.getRank())
    return guess();
  auto wrap = [&](int64_t number) {
    return getAffineConstantExpr(number, type.getContext());
  };
  if (AffineExpr size =
          deriveSize(shaped, dim,
                     {[&](OpFoldResult index) { return wrap(evaluate(index)); },
                      [&](Value source, int64_t part) {
                        return wrap(getSize(source, part));
                      }}))
    return isa<AffineConstantExpr>(size)
               ? cast<AffineConstantExpr>(size).getValue()
               : guess();
  auto argument = dyn_cast<BlockArgument>(shaped);
  return guess(argument ? arguments(argument.getArgNumber(), dim)
                        : std::nullopt);
}

int64_t SizeEvaluator::evaluateOp(OpResult result) {
  Operation *op = result.getOwner();
  if (auto dim = dyn_cast<ShapedDimOpInterface>(op))
    return getSize(dim.getShapedValue(), evaluate(dim.getDimension()));
  if (!llvm::all_of(op->getOperandTypes(), std::mem_fn(&Type::isIntOrIndex)))
    return guess();
  auto inputs = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return evaluate(operand); });
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          op)) {
    AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
    auto values = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      return pcf::evaluate(expr, inputs,
                           ArrayRef(inputs).drop_front(map.getNumDims()));
    });
    return isa<affine::AffineMinOp>(op) ? *llvm::min_element(values)
                                        : *llvm::max_element(values);
  }
  SmallVector<Attribute> constants;
  for (auto [type, input] : llvm::zip_equal(op->getOperandTypes(), inputs))
    constants.push_back(IntegerAttr::get(type, input));
  SmallVector<OpFoldResult> folded;
  return succeeded(op->fold(constants, folded)) && !folded.empty()
             ? evaluate(folded[result.getResultNumber()])
             : guess();
}

int64_t SizeEvaluator::evaluate(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  auto value = dyn_cast<Value>(index);
  if (!value)
    return guess();
  if (auto id = ids.find(value); id != ids.end()) {
    touched.insert(value);
    return id->second;
  }
  if (auto argument = dyn_cast<BlockArgument>(value))
    return guess(arguments(argument.getArgNumber(), 0));
  if (auto found = known.find(value); found != known.end())
    return found->second;
  int64_t number = evaluateOp(cast<OpResult>(value));
  return known[value] = number;
}

/// The sum, over the iterations that run `block`, of the product of `factors`.
/// Only ids that meet in a factor are walked together.
double SizeEvaluator::sumProducts(Block *block, ArrayRef<Factor> factors) {
  struct Group {
    SetVector<Value> ids;
    SmallVector<Factor> factors;
  };
  SmallVector<Group> groups;
  struct Steps {
    int64_t first, stride, count;
  };
  DenseMap<Value, Steps> steps;
  if (auto forall = dyn_cast<scf::ForallOp>(block->getParentOp()))
    for (auto [id, lower, upper, step] :
         llvm::zip_equal(forall.getInductionVars(), forall.getMixedLowerBound(),
                         forall.getMixedUpperBound(), forall.getMixedStep())) {
      int64_t first = evaluate(lower),
              stride = std::max<int64_t>(evaluate(step), 1);
      steps[id] = {first, stride,
                   llvm::divideCeilSigned(evaluate(upper) - first, stride)};
      if (steps[id].count <= 0)
        return 0;
      ids[id] = first;
      groups.emplace_back().ids.insert(id);
    }
  for (const Factor &factor : factors) {
    touched.clear();
    known.clear();
    factor();
    Group joined{{}, {factor}};
    llvm::erase_if(groups, [&](const Group &group) {
      if (llvm::none_of(group.ids,
                        [&](Value id) { return touched.contains(id); }))
        return false;
      joined.ids.insert_range(group.ids);
      joined.factors.append(group.factors);
      return true;
    });
    groups.push_back(joined);
  }

  double total = 1;
  for (const Group &group : groups) {
    int64_t iterations = 1;
    for (Value id : group.ids)
      iterations *= steps[id].count;
    double sum = group.factors.empty() ? static_cast<double>(iterations) : 0;
    for (int64_t next = 0; !group.factors.empty() && next < iterations;
         ++next) {
      known.clear();
      int64_t rest = next;
      for (Value id : group.ids) {
        auto [first, stride, count] = steps[id];
        ids[id] = first + rest % count * stride;
        rest /= count;
      }
      double product = 1;
      for (const Factor &factor : group.factors)
        product *= static_cast<double>(std::max<int64_t>(factor(), 0));
      sum += product;
    }
    total *= sum;
  }
  return total;
}

int64_t SizeEvaluator::getLoopSize(linalg::LinalgOp op, unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> dims;
  op.mapIterationSpaceDimToAllOperandDims(loop, dims);
  return dims.empty() ? guess() : getSize(dims[0].first, dims[0].second);
}

double SizeEvaluator::countPoints(linalg::LinalgOp op, ArrayRef<int64_t> tile) {
  SmallVector<Factor> factors;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (tile.empty() || tile[loop])
      factors.push_back([=, this, loop = loop, size = size] {
        return llvm::divideCeilSigned(
            ShapedType::isStatic(size) ? size : getLoopSize(op, loop),
            tile.empty() ? 1 : tile[loop]);
      });
  return sumProducts(op->getBlock(), factors);
}

double SizeEvaluator::countElements(Value tensor) {
  SmallVector<Factor> factors;
  for (int64_t dim : llvm::seq(cast<ShapedType>(tensor.getType()).getRank()))
    factors.push_back([=, this] { return getSize(tensor, dim); });
  return sumProducts(tensor.getParentBlock(), factors);
}
