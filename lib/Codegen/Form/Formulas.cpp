#include "Codegen/Form/Formulas.h"

#include "Codegen/Form/Holders.h"
#include "Dialect/PCF/Transforms/VectorEvaluator.h"

#include "Analysis/ElementTypes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pcf;
using Indices = Formulas::Indices;

/// Of the ops between a formula and its leaves.
constexpr int kMaxDepth = 64;

/// Drops the loops of one iteration, and the divisions that change nothing.
static AffineExpr useRanges(AffineExpr expr, ArrayRef<int64_t> ranges) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return ranges[loop.getPosition()] == 1 ? expr * 0 : expr;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return expr;
  AffineExpr lhs = useRanges(binary.getLHS(), ranges),
             rhs = useRanges(binary.getRHS(), ranges);
  bool isQuotient = expr.getKind() == AffineExprKind::FloorDiv;
  if (auto divisor = dyn_cast<AffineConstantExpr>(rhs);
      divisor && (isQuotient || expr.getKind() == AffineExprKind::Mod)) {
    SmallVector<std::optional<int64_t>> least(ranges.size(), 0);
    auto most = llvm::map_to_vector(ranges, [](int64_t range) {
      return range > 0 ? std::optional(range - 1) : std::nullopt;
    });
    auto getBound = [&](bool isUpper) {
      return getBoundForAffineExpr(lhs, ranges.size(), 0, least, most, isUpper);
    };
    if (getBound(false) >= 0 &&
        getBound(true).value_or(INT64_MAX) < divisor.getValue())
      return isQuotient ? lhs * 0 : lhs;
  }
  return getAffineBinaryOpExpr(expr.getKind(), lhs, rhs);
}

AffineExpr Formulas::simplify(AffineExpr expr) const {
  return simplifyAffineExpr(
      useRanges(simplifyAffineExpr(useRanges(expr, ranges), ranges.size(), 0),
                ranges),
      ranges.size(), 0);
}

Value Formulas::makeOpaque(Type type) {
  return UnrealizedConversionCastOp::create(builder, builder.getUnknownLoc(),
                                            type, ValueRange())
      .getResult(0);
}

Value Formulas::getConstant(TypedAttr constant) {
  Value &known = formulas[{constant.getAsOpaquePointer()}];
  if (!known)
    known =
        arith::ConstantOp::create(builder, builder.getUnknownLoc(), constant);
  if (auto integer = dyn_cast<IntegerAttr>(constant);
      integer && constant.getType().isIndex())
    indices[known] = builder.getAffineConstantExpr(integer.getInt());
  return known;
}

Value Formulas::makeIndex(AffineExpr expr) {
  expr = simplify(expr);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return getConstant(builder.getIndexAttr(constant.getValue()));
  Value &known = formulas[{expr.getAsOpaquePointer()}];
  if (!known)
    indices[known = makeOpaque(builder.getIndexType())] = expr;
  return known;
}

Value Formulas::make(Operation *model, ArrayRef<Value> operands) {
  SmallVector<const void *> key{
      model->getName().getAsOpaquePointer(),
      model->getAttrDictionary().getAsOpaquePointer(),
      model->getResult(0).getType().getAsOpaquePointer()};
  for (Value operand : operands)
    key.push_back(operand.getAsOpaquePointer());
  Value &known = formulas[key];
  if (known)
    return known;
  Operation *op = builder.clone(*model);
  op->setOperands(operands);
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(folded)) || folded.empty())
    return known = op->getResult(0);
  if (auto constant = dyn_cast<Attribute>(folded.front()))
    return known = isa<IntegerAttr, FloatAttr>(constant)
                       ? getConstant(cast<TypedAttr>(constant))
                       : op->getResult(0);
  return known = cast<Value>(folded.front());
}

Value Formulas::trace(linalg::LinalgOp op, Value scalar,
                      ArrayRef<AffineExpr> point, Scalars &known) {
  if (Value formula = known.lookup(scalar))
    return formula;
  if (TypedAttr constant; !isa<ShapedType>(scalar.getType()) &&
                          matchPattern(scalar, m_Constant(&constant)))
    return getConstant(constant);
  if (scalar.getParentBlock() != op.getBlock())
    return scalar;
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (!isa<ShapedType>(operand->get().getType()))
      return trace(op, operand->get(), point, known);
    if (op.isDpsInit(operand) && op.getNumReductionLoops())
      return {};
    return get(operand->get(),
               llvm::map_to_vector(
                   op.getMatchingIndexingMap(operand).getResults(),
                   [&](AffineExpr expr) { return expr.replaceDims(point); }));
  }
  Operation *nested = scalar.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(nested))
    return makeIndex(point[index.getDim()]);
  auto operands =
      llvm::map_to_vector(nested->getOperands(), [&](Value operand) {
        return trace(op, operand, point, known);
      });
  if (nested->getNumRegions() || nested->getNumResults() != 1 ||
      llvm::is_contained(operands, Value()))
    return {};
  if (isa<tensor::ExtractOp>(nested))
    if (auto place =
            llvm::map_to_vector(llvm::drop_begin(operands),
                                [&](Value index) { return getIndex(index); });
        !llvm::is_contained(place, AffineExpr()))
      return known[scalar] = get(operands.front(), place);
  Value formula = make(nested, operands);
  return known[scalar] = formula;
}

Value Formulas::get(linalg::LinalgOp op, Value scalar,
                    ArrayRef<AffineExpr> point, Scalars given) {
  return trace(op, scalar, point, given);
}

/// Where an element of a view is in its source. Nothing unless that is affine.
static std::optional<Indices> intoSource(Operation *view,
                                         ArrayRef<AffineExpr> indices) {
  Indices source;
  AffineExpr zero = getAffineConstantExpr(0, view->getContext());
  if (isa<tensor::CastOp>(view))
    return Indices(indices);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(view)) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    for (auto [dim, offset, stride] :
         llvm::enumerate(slice.getStaticOffsets(), slice.getStaticStrides())) {
      if (ShapedType::isDynamic(offset) || ShapedType::isDynamic(stride))
        return std::nullopt;
      source.push_back(
          (dropped[dim] ? zero : indices.consume_front()) * stride + offset);
    }
    return source;
  }
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(view)) {
    for (const ReassociationIndices &group : expand.getReassociationIndices()) {
      AffineExpr &index = source.emplace_back(zero);
      for (int64_t dim : group) {
        int64_t size = expand.getResultType().getDimSize(dim);
        if (index != 0 && ShapedType::isDynamic(size))
          return std::nullopt;
        index = (index == 0 ? index : index * size) + indices[dim];
      }
    }
    return source;
  }
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(view);
  if (!collapse)
    return std::nullopt;
  ArrayRef<int64_t> sizes = collapse.getSrcType().getShape();
  source.assign(sizes.size(), zero);
  for (auto [group, joined] :
       llvm::zip_equal(collapse.getReassociationIndices(), indices)) {
    ArrayRef<int64_t> dims = group;
    while (dims.size() > 1 && sizes[dims.front()] == 1)
      dims.consume_front();
    AffineExpr index = joined;
    for (int64_t dim : llvm::reverse(dims.drop_front())) {
      if (sizes[dim] <= 0)
        return std::nullopt;
      source[dim] = index % sizes[dim];
      index = index.floorDiv(sizes[dim]);
    }
    source[dims.front()] = index;
  }
  return source;
}

Value Formulas::compute(Value tensor, const Indices &place) {
  Operation *op = tensor.getDefiningOp();
  if (!op || depth > kMaxDepth || isMarkedRoot(op))
    return {};
  if (OpFoldResult scalar = getSplat(tensor))
    return isa<Value>(scalar)
               ? cast<Value>(scalar)
               : getConstant(cast<TypedAttr>(cast<Attribute>(scalar)));
  if (isElementwise(op)) {
    auto producer = cast<linalg::LinalgOp>(op);
    return get(producer,
               producer.getBlock()->getTerminator()->getOperand(
                   cast<OpResult>(tensor).getResultNumber()),
               getPoint(producer, {tensor, place}, {}));
  }
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    Indices inner = place;
    AffineExpr &index = inner[concat.getDim()];
    for (Value piece : concat.getInputs()) {
      int64_t length =
          cast<ShapedType>(piece.getType()).getDimSize(concat.getDim());
      auto known = dyn_cast<AffineConstantExpr>(index);
      if (!known || ShapedType::isDynamic(length))
        return {};
      if (known.getValue() < length)
        return get(piece, inner);
      index = index - length;
    }
  }
  std::optional<Indices> source = intoSource(op, place);
  return source ? get(op->getOperand(0), *source) : Value();
}

Value Formulas::get(Value tensor, Indices place) {
  SmallVector<const void *> key{tensor.getAsOpaquePointer()};
  for (auto [index, size] :
       llvm::zip_equal(place, cast<ShapedType>(tensor.getType()).getShape())) {
    index = size == 1 ? index * 0 : simplify(index);
    key.push_back(index.getAsOpaquePointer());
  }
  Value &known = formulas[key];
  if (known)
    return known;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  known = compute(tensor, place);
  if (!known)
    known = makeOpaque(getElementTypeOrSelf(tensor));
  elements[known].push_back({tensor, place});
  return known;
}

ArrayRef<Formulas::Element> Formulas::getElements(Value formula) const {
  auto found = elements.find(formula);
  return found == elements.end() ? ArrayRef<Element>() : found->second;
}

const Formulas::Element *Formulas::getLeaf(Value formula) const {
  return formula && owns(formula) &&
                 formula.getDefiningOp<UnrealizedConversionCastOp>() &&
                 !getIndex(formula)
             ? &getElements(formula).front()
             : nullptr;
}

SetVector<Value> Formulas::listParts(Value formula) const {
  SetVector<Value> parts;
  auto visit = [&](auto &self, Value part) {
    if (parts.contains(part))
      return;
    if (owns(part))
      for (Value operand : part.getDefiningOp()->getOperands())
        self(self, operand);
    parts.insert(part);
  };
  visit(visit, formula);
  return parts;
}

Value Formulas::substitute(Value formula, DenseMap<Value, Value> replacements) {
  for (Value part : listParts(formula)) {
    if (!owns(part) || replacements.contains(part))
      continue;
    Operation *op = part.getDefiningOp();
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return replacements.lookup_or(operand, operand);
    });
    if (!llvm::equal(operands, op->getOperands()))
      replacements[part] = make(op, operands);
  }
  return replacements.lookup_or(formula, formula);
}

Value Formulas::move(Value formula, ArrayRef<AffineExpr> point) {
  DenseMap<Value, Value> moved;
  for (Value part : listParts(formula))
    if (AffineExpr index = getIndex(part))
      moved[part] = makeIndex(index.replaceDims(point));
    else if (const Element *leaf = getLeaf(part))
      moved[part] =
          get(leaf->tensor,
              llvm::map_to_vector(leaf->indices, [&](AffineExpr expr) {
                return expr.replaceDims(point);
              }));
  return substitute(formula, moved);
}

std::optional<APFloat> pcf::getFloat(Value formula) {
  APFloat number(0.0);
  return formula && matchPattern(formula, m_ConstantFloat(&number))
             ? std::optional(number)
             : std::nullopt;
}

Value Formulas::stripWidening(Value formula) const {
  while (formula && owns(formula) && formula.getDefiningOp<arith::ExtFOp>())
    formula = formula.getDefiningOp()->getOperand(0);
  return formula;
}

Value pcf::stripFloatCasts(Value formula) {
  while (formula &&
         isa_and_present<arith::ExtFOp, arith::TruncFOp>(
             formula.getDefiningOp()) &&
         !isSmallFloat(formula.getType()))
    formula = formula.getDefiningOp()->getOperand(0);
  return formula;
}

Indices pcf::getPoint(linalg::LinalgOp op, const Formulas::Element &element,
                      ArrayRef<AffineExpr> terms) {
  Indices point(op.getNumLoops(), getAffineConstantExpr(0, op.getContext()));
  AffineMap map =
      op.getIndexingMapMatchingResult(cast<OpResult>(element.tensor));
  for (auto [expr, index] : llvm::zip_equal(map.getResults(), element.indices))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      point[loop.getPosition()] = index;
  for (auto [index, kind, size] : llvm::zip_equal(
           point, op.getIteratorTypesArray(), op.getStaticLoopRanges()))
    if (kind == utils::IteratorType::reduction && size != 1) {
      if (terms.empty())
        return {};
      index = terms.consume_front();
    }
  return terms.empty() ? point : Indices();
}
