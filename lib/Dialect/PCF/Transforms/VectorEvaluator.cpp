// Windows, their index arithmetic, and reads of tensors that are in memory.

#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "Support/TensorSizes.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pcf;

Window Window::through(AffineMap map) const {
  Window result{shape, {}, bounds};
  for (AffineExpr expr : map.getResults())
    result.coordinates.push_back(expr.replaceDims(coordinates));
  return result;
}

Window Window::fix(unsigned dim, int64_t index) const {
  auto shift = [&](AffineExpr &expr) {
    AffineExpr variable = getAffineDimExpr(dim, expr.getContext());
    expr = expr.replace(variable, variable + index);
  };
  Window result = *this;
  result.shape[dim] = 1;
  llvm::for_each(result.coordinates, shift);
  for (Bound &bound : result.bounds)
    shift(bound.index);
  return result;
}

bool Window::varies(AffineExpr expr) const {
  return llvm::any_of(llvm::seq(shape.size()), [&](size_t dim) {
    return shape[dim] > 1 && expr.isFunctionOfDim(dim);
  });
}

SmallVector<AffineExpr> Window::tabulate(AffineExpr expr) const {
  SmallVector<int64_t> strides = computeStrides(shape);
  return llvm::map_to_vector(
      llvm::seq(computeProduct(shape)), [&](int64_t element) {
        return expr.replaceDims(getAffineConstantExprs(
            delinearize(element, strides), expr.getContext()));
      });
}

AffineExpr VectorEvaluator::simplify(const Window &window,
                                     AffineExpr expr) const {
  return simplifyAffineExpr(expr, window.shape.size(), symbols.size());
}

SmallVector<AffineExpr> VectorEvaluator::getSizes(Value tensor) {
  return llvm::map_to_vector(buildSizes(builder, loc, tensor),
                             [&](OpFoldResult size) { return getExpr(size); });
}

Window VectorEvaluator::getWindow(const Slice &slice, ArrayRef<int64_t> shape) {
  Window window{llvm::to_vector(shape)};
  for (auto [dim, offset, size, stride] :
       llvm::enumerate(slice.offsets, slice.sizes, slice.strides)) {
    AffineExpr index = builder.getAffineDimExpr(dim);
    AffineExpr first = getExpr(offset);
    window.coordinates.push_back(first + index * getExpr(stride));
    if (!isConstantIntValue(size, shape[dim]))
      window.bounds.push_back({index, getExpr(size)});
  }
  return window;
}

Value VectorEvaluator::splat(const Window &window, OpFoldResult scalar) {
  auto constant = dyn_cast<Attribute>(scalar);
  if (auto value = dyn_cast<Value>(scalar)) {
    if (!matchPattern(value, m_Constant(&constant)) ||
        !isa<IntegerAttr, FloatAttr>(constant))
      return vector::BroadcastOp::create(
          builder, loc, VectorType::get(window.shape, value.getType()), value);
  }
  auto type =
      VectorType::get(window.shape, cast<TypedAttr>(constant).getType());
  return arith::ConstantOp::create(builder, loc,
                                   DenseElementsAttr::get(type, constant));
}

Value VectorEvaluator::buildIndices(const Window &window, AffineExpr expr) {
  auto type = VectorType::get(window.shape, builder.getIndexType());
  SmallVector<AffineExpr> elements = window.tabulate(expr);
  SmallVector<int64_t> steps;
  for (AffineExpr element : elements) {
    auto step = dyn_cast<AffineConstantExpr>(
        simplify(window, element - elements.front()));
    if (!step)
      return vector::FromElementsOp::create(
          builder, loc, type, llvm::map_to_vector(elements, [&](AffineExpr e) {
            return buildValue(e);
          }));
    steps.push_back(step.getValue());
  }
  Value first = splat(window, build(elements.front()));
  Value offsets = arith::ConstantOp::create(
      builder, loc, DenseElementsAttr::get(type, ArrayRef(steps)));
  return builder.createOrFold<arith::AddIOp>(loc, first, offsets);
}

Value VectorEvaluator::buildMask(const Window &window,
                                 ArrayRef<Window::Bound> bounds) {
  Value mask = splat(window, builder.getBoolAttr(true));
  auto type = cast<VectorType>(mask.getType());
  for (Window::Bound bound : bounds) {
    // Scalar comparisons, which range analysis can decide one by one. Unsigned,
    // so that a negative index is outside too.
    Value size = buildValue(bound.size);
    DenseMap<AffineExpr, Value> comparisons;
    auto compare = [&](AffineExpr index) {
      Value &inside = comparisons[index];
      if (!inside)
        inside = builder.createOrFold<arith::CmpIOp>(
            loc, arith::CmpIPredicate::ult, buildValue(index), size);
      return inside;
    };
    Value inside = builder.createOrFold<vector::FromElementsOp>(
        loc, type, llvm::map_to_vector(window.tabulate(bound.index), compare));
    mask = builder.createOrFold<arith::AndIOp>(loc, inside, mask);
  }
  return mask;
}

Value VectorEvaluator::select(const Window &window,
                              ArrayRef<Window::Bound> bounds, Value inside,
                              Value outside) {
  if (bounds.empty())
    return inside;
  return builder.createOrFold<arith::SelectOp>(loc, buildMask(window, bounds),
                                               inside, outside);
}

Value VectorEvaluator::loadInParts(Value tensor, const Window &window,
                                   unsigned dim) {
  Value result =
      splat(window, builder.getZeroAttr(getElementTypeOrSelf(tensor)));
  SmallVector<int64_t> offsets(window.shape.size(), 0);
  SmallVector<int64_t> strides(window.shape.size(), 1);
  for (; offsets[dim] < window.shape[dim]; ++offsets[dim])
    result = vector::InsertStridedSliceOp::create(
        builder, loc, load(tensor, window.fix(dim, offsets[dim])), result,
        offsets, strides);
  return result;
}

/// Whether `tensor` is a view of a buffer that the function also writes.
static bool mayChange(Value tensor) {
  auto toTensor = stripViews(tensor).getDefiningOp<bufferization::ToTensorOp>();
  return toTensor &&
         !llvm::all_of(
             toTensor.getBuffer().getUsers(),
             llvm::IsaPred<bufferization::ToTensorOp, ShapedDimOpInterface>);
}

/// `tensor` without what lies past the window's bounds, where another worker
/// may be updating it in place.
Value VectorEvaluator::cutOff(Value tensor, const Window &window) {
  if (window.bounds.empty() || !mayChange(tensor))
    return tensor;
  SmallVector<OpFoldResult> sizes = buildSizes(builder, loc, tensor);
  AffineMap pair = builder.getMultiDimIdentityMap(2);
  bool isCut = false;
  for (auto [coordinate, size] : llvm::zip_equal(window.coordinates, sizes))
    for (Window::Bound bound : window.bounds) {
      auto hasDims = [&](AffineExpr expr) {
        return llvm::any_of(llvm::seq(window.shape.size()), [&](size_t dim) {
          return expr.isFunctionOfDim(dim);
        });
      };
      AffineExpr end = simplify(window, coordinate - bound.index + bound.size);
      if (!hasDims(bound.index) || hasDims(end))
        continue;
      size = affine::makeComposedFoldedAffineMin(builder, loc, pair,
                                                 {size, build(end)});
      size = affine::makeComposedFoldedAffineMax(
          builder, loc, pair, {size, builder.getIndexAttr(0)});
      isCut = true;
    }
  SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0));
  Slice kept = Slice::dense(builder.getContext(), zeros, sizes);
  return isCut ? tensor::ExtractSliceOp::create(builder, loc, tensor, zeros,
                                                sizes, kept.strides)
               : tensor;
}

Value VectorEvaluator::load(Value tensor, const Window &window) {
  // A transfer masks only the dimensions that its vector has, and walks each in
  // steps of one. So each coordinate needs a vector dimension of its own.
  AffineExpr zero = builder.getAffineConstantExpr(0);
  SmallVector<AffineExpr> zeros(window.shape.size(), zero);
  SmallVector<AffineExpr> permutation = zeros;
  SmallVector<AffineExpr> extraDims;
  for (auto [position, coordinate] : llvm::enumerate(window.coordinates)) {
    std::optional<size_t> chosen;
    for (auto [dim, size] : llvm::enumerate(window.shape)) {
      if (!coordinate.isFunctionOfDim(dim))
        continue;
      bool isFree = permutation[dim] == zero;
      if (size == 1) {
        if (isFree && !window.varies(coordinate))
          chosen = dim;
        continue;
      }
      SmallVector<AffineExpr> along = zeros;
      along[dim] = builder.getAffineDimExpr(dim);
      AffineExpr step = simplify(window, coordinate.replaceDims(along) -
                                             coordinate.replaceDims(zeros));
      if (chosen || !isFree || step != along[dim])
        return loadInParts(tensor, window, chosen.value_or(dim));
      chosen = dim;
    }
    (chosen ? permutation[*chosen] : extraDims.emplace_back()) =
        builder.getAffineDimExpr(position);
  }

  SmallVector<int64_t> shape = window.shape;
  shape.insert(shape.begin(), extraDims.size(), 1);
  permutation.insert(permutation.begin(), extraDims.begin(), extraDims.end());
  // Once an element may not matter, any of its coordinates may be outside.
  auto inBounds = llvm::map_to_vector(permutation, [&](AffineExpr expr) {
    return window.bounds.empty() || expr == zero;
  });
  auto indices = llvm::map_to_vector(window.coordinates, [&](AffineExpr expr) {
    return buildValue(expr.replaceDims(zeros));
  });
  Type elementType = getElementTypeOrSelf(tensor);
  Value padding =
      arith::ConstantOp::create(builder, loc, builder.getZeroAttr(elementType));
  Value result = vector::TransferReadOp::create(
      builder, loc, VectorType::get(shape, elementType), cutOff(tensor, window),
      indices, padding,
      AffineMap::get(indices.size(), 0, permutation, builder.getContext()),
      ArrayRef(inBounds));
  return builder.createOrFold<vector::ShapeCastOp>(
      loc, VectorType::get(window.shape, elementType), result);
}

Value VectorEvaluator::read(Value tensor, const Window &window) {
  if (Value scalar = provided.lookup(stripViews(tensor)))
    return splat(window, scalar);
  SmallVector<AffineExpr> identity = window.coordinates;
  for (Window::Bound bound : window.bounds)
    llvm::append_values(identity, bound.index, bound.size);
  llvm::append_range(
      identity, getAffineConstantExprs(window.shape, builder.getContext()));
  // The count of symbols grows as we go, so the key takes an upper bound.
  std::pair key(tensor, AffineMap::get(window.shape.size(), INT32_MAX, identity,
                                       builder.getContext()));
  if (Value vector = known.lookup(key))
    return vector;
  Value vector =
      isComputedOnRead(tensor) ? compute(tensor, window) : load(tensor, window);
  return known[key] = vector;
}
