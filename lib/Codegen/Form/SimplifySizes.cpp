// Front ends work out an open size in i64, and guard it against what cannot be:
//
//   %n = select (%size < 0), (divsi %total, %rest), %size
//   %y = tensor.reshape %x(1, %n, 4, 16)
//   =>  %y = tensor.expand_shape %x [[0], [1], [2, 3]]
//              output_shape [1, %size, 4, 16]
//
// Each index becomes one expression in the sizes of the arguments, so that no
// later proof has to walk through the layers before it.

#include "Analysis/SizeReader.h"
#include "Codegen/Form/Form.h"
#include "Dialect/PCF/Transforms/Utils.h"
#include "Support/IndexProver.h"
#include "Support/TensorViews.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// A number times factors that are no products themselves.
struct Product {
  int64_t number = 1;
  SmallVector<AffineExpr> factors;

  void multiply(AffineExpr expr);
  /// Nothing unless `divisor` is a part of it.
  std::optional<Product> divide(const Product &divisor) const;
  AffineExpr build(MLIRContext *context) const {
    return llvm::product_of(factors, getAffineConstantExpr(number, context));
  }
};

class SizeSimplifier {
public:
  explicit SizeSimplifier(RewriterBase &rewriter)
      : rewriter(rewriter), prover(rewriter.getContext()) {}

  /// Erases nothing, since the prover remembers values.
  LogicalResult visit(Operation *op);

private:
  AffineExpr read(Value integer);
  AffineExpr evaluate(Operation *op);
  std::optional<bool> decide(arith::CmpIOp op);
  SmallVector<AffineExpr> findResultSizes(tensor::ReshapeOp op,
                                          const Product &elements);
  void requireEqual(tensor::ReshapeOp op, ArrayRef<AffineExpr> before,
                    ArrayRef<AffineExpr> after);
  LogicalResult takeApart(tensor::ReshapeOp op);

  RewriterBase &rewriter;
  IndexProver prover;
  /// The i64 values that are such expressions.
  DenseMap<Value, AffineExpr> known;
};
} // namespace

void Product::multiply(AffineExpr expr) {
  auto constant = dyn_cast<AffineConstantExpr>(expr);
  if (std::optional<int64_t> larger =
          constant ? llvm::checkedMul(number, constant.getValue())
                   : std::nullopt) {
    number = *larger;
  } else if (expr.getKind() == AffineExprKind::Mul) {
    multiply(cast<AffineBinaryOpExpr>(expr).getLHS());
    multiply(cast<AffineBinaryOpExpr>(expr).getRHS());
  } else {
    factors.push_back(expr);
  }
}

std::optional<Product> Product::divide(const Product &divisor) const {
  if (divisor.number <= 0 || number % divisor.number)
    return std::nullopt;
  Product quotient{number / divisor.number, factors};
  for (AffineExpr factor : divisor.factors) {
    auto *found = llvm::find(quotient.factors, factor);
    if (found == quotient.factors.end())
      return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

static Product multiplyAll(ArrayRef<AffineExpr> sizes) {
  Product product;
  for (AffineExpr size : sizes)
    product.multiply(size);
  return product;
}

/// Null if it is not known.
AffineExpr SizeSimplifier::read(Value integer) {
  if (integer.getType().isIndex() ||
      (integer.getType().isInteger(64) && getConstantIntValue(integer)))
    return prover.expand(integer);
  return known.lookup(integer);
}

/// Null if a size could make it wrap, as it does in a hash.
static AffineExpr unlessHuge(AffineExpr expr) {
  return expr.walk([](AffineExpr part) {
               auto constant = dyn_cast<AffineConstantExpr>(part);
               return constant && !llvm::isInt<32>(constant.getValue())
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             }).wasInterrupted()
             ? AffineExpr()
             : expr;
}

AffineExpr SizeSimplifier::evaluate(Operation *op) {
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return read(operand); });
  if (operands.empty() || llvm::is_contained(operands, AffineExpr()))
    return {};
  return TypeSwitch<Operation *, AffineExpr>(op)
      .Case([&](arith::IndexCastOp) { return operands[0]; })
      .Case(
          [&](arith::AddIOp) { return unlessHuge(operands[0] + operands[1]); })
      .Case(
          [&](arith::SubIOp) { return unlessHuge(operands[0] - operands[1]); })
      .Case([&](arith::MulIOp) {
        return unlessHuge(multiplyAll(operands).build(op->getContext()));
      })
      .Case<arith::DivSIOp, arith::FloorDivSIOp>([&](auto) {
        std::optional<Product> quotient =
            multiplyAll(operands[0]).divide(multiplyAll(operands[1]));
        return quotient ? quotient->build(op->getContext()) : AffineExpr();
      })
      .Case<arith::MinSIOp, arith::MaxSIOp>([&](auto) {
        for (unsigned larger : {0, 1})
          if (prover.isNatural(operands[larger] - operands[1 - larger]))
            return operands[isa<arith::MaxSIOp>(op) ? larger : 1 - larger];
        return AffineExpr();
      })
      .Default(AffineExpr());
}

std::optional<bool> SizeSimplifier::decide(arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  AffineExpr lhs = read(op.getLhs()), rhs = read(op.getRhs());
  arith::CmpIPredicate predicate = op.getPredicate();
  if (!lhs || !rhs || llvm::is_contained({ult, ule, ugt, uge}, predicate))
    return std::nullopt;
  auto isAtLeast = [&](AffineExpr a, AffineExpr b) {
    return prover.isNatural(a - b);
  };
  if (predicate == eq || predicate == ne) {
    if (prover.isEqual(lhs, rhs))
      return predicate == eq;
    return isAtLeast(lhs, rhs + 1) || isAtLeast(rhs, lhs + 1)
               ? std::optional(predicate == ne)
               : std::nullopt;
  }
  if (predicate == sle || predicate == sgt)
    std::swap(lhs, rhs);
  bool asksForAtLeast = predicate == sge || predicate == sle;
  if (isAtLeast(lhs, rhs))
    return asksForAtLeast;
  return isAtLeast(rhs, lhs + 1) ? std::optional(!asksForAtLeast)
                                 : std::nullopt;
}

/// A single open size follows from the others, whatever the shape says. Null
/// where one is not known.
SmallVector<AffineExpr>
SizeSimplifier::findResultSizes(tensor::ReshapeOp op, const Product &elements) {
  auto type = cast<RankedTensorType>(op.getType());
  auto shape = op.getShape().getDefiningOp<tensor::FromElementsOp>();
  DenseIntElementsAttr constant;
  matchPattern(op.getShape(), m_Constant(&constant));
  SmallVector<AffineExpr> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isStatic(size) || constant) {
      sizes.push_back(rewriter.getAffineConstantExpr(
          ShapedType::isStatic(size)
              ? size
              : constant.getValues<APInt>()[dim].getSExtValue()));
    } else if (!shape) {
      sizes.emplace_back();
    } else {
      Value given = shape.getElements()[dim];
      sizes.push_back(
          read(given) ? read(given)
                      : prover.expand(rewriter.createOrFold<arith::IndexCastOp>(
                            op.getLoc(), rewriter.getIndexType(), given)));
    }
  }
  if (type.getNumDynamicDims() != 1)
    return sizes;
  AffineExpr &open = sizes[llvm::find(type.getShape(), ShapedType::kDynamic) -
                           type.getShape().begin()];
  AffineExpr given = std::exchange(open, rewriter.getAffineConstantExpr(1));
  Product others = multiplyAll(sizes);
  std::optional<Product> quotient = elements.divide(others);
  if (quotient)
    open = quotient->build(op.getContext());
  else
    open = given || others.number <= 0
               ? given
               : elements.build(op.getContext()).floorDiv(others.number);
  return sizes;
}

/// Asserts that two groups of sizes hold as many elements, if a call can break
/// that.
void SizeSimplifier::requireEqual(tensor::ReshapeOp op,
                                  ArrayRef<AffineExpr> before,
                                  ArrayRef<AffineExpr> after) {
  Product left = multiplyAll(before), right = multiplyAll(after);
  if (left.divide(right) && right.divide(left))
    return;
  auto build = [&](const Product &product) {
    return getValueOrCreateConstantIndexOp(
        rewriter, op.getLoc(),
        prover.build(rewriter, op.getLoc(), product.build(op.getContext())));
  };
  Value count = build(left);
  Value holds = arith::CmpIOp::create(
      rewriter, op.getLoc(), arith::CmpIPredicate::eq, count, build(right));
  if (SizeReader(op->getParentOfType<func::FuncOp>()).read(holds))
    cf::AssertOp::create(
        rewriter, op.getLoc(), holds,
        describeNeed(
            op, "as many elements in its last dimensions as its source has"));
}

LogicalResult SizeSimplifier::takeApart(tensor::ReshapeOp op) {
  auto from = cast<RankedTensorType>(op.getSource().getType()),
       to = cast<RankedTensorType>(op.getType());
  Location loc = op.getLoc();
  Value source = op.getSource();
  if (!from.getRank() || !to.getRank()) {
    auto ones = [](RankedTensorType type) {
      return type.clone(SmallVector<int64_t>(type.getRank(), 1));
    };
    Value single = tensor::ReshapeOp::create(
        rewriter, loc, ones(to), castTensor(rewriter, loc, source, ones(from)),
        op.getShape());
    rewriter.replaceAllOpUsesWith(op, castTensor(rewriter, loc, single, to));
    return success();
  }
  auto before =
      llvm::map_to_vector(llvm::seq(from.getRank()), [&](int64_t dim) {
        return prover.getSize(source, dim);
      });
  SmallVector<AffineExpr> after = findResultSizes(op, multiplyAll(before));
  if (llvm::is_contained(after, AffineExpr()))
    return op.emitError(
        "cannot reshape to several sizes that are data; make the shape with "
        "tensor.from_elements, of sizes and index arguments");

  // The shortest groups of dimensions that hold the same elements.
  SmallVector<ReassociationIndices> joined, cut;
  for (int64_t i = 0, j = 0; i < from.getRank() || j < to.getRank();) {
    bool hasBoth = i < from.getRank() && j < to.getRank();
    auto getProduct = [](ArrayRef<AffineExpr> sizes, int64_t end) {
      return multiplyAll(sizes.take_front(end));
    };
    Product left = getProduct(before, i), right = getProduct(after, j);
    bool isLeftBehind = right.divide(left).has_value(),
         isRightBehind = left.divide(right).has_value();
    if (hasBoth && isLeftBehind && isRightBehind) {
      joined.push_back({i++});
      cut.push_back({j++});
    } else if (i == from.getRank() || (hasBoth && isRightBehind)) {
      cut.back().push_back(j++);
    } else {
      joined.back().push_back(i++);
    }
  }
  // An expansion says by itself what it needs.
  if (cut.back().size() == 1)
    requireEqual(op, ArrayRef(before).take_back(joined.back().size()),
                 after.back());
  if (std::ssize(joined) < from.getRank())
    source = tensor::CollapseShapeOp::create(rewriter, loc, source, joined);
  if (std::ssize(cut) < to.getRank()) {
    source = castTensor(rewriter, loc, source,
                        tensor::CollapseShapeOp::inferCollapsedType(to, cut));
    SmallVector<OpFoldResult> sizes;
    for (auto [size, inType] : llvm::zip_equal(after, to.getShape())) {
      sizes.push_back(prover.build(rewriter, loc, size));
      if (ShapedType::isDynamic(inType))
        sizes.back() =
            getValueOrCreateConstantIndexOp(rewriter, loc, sizes.back());
    }
    source =
        tensor::ExpandShapeOp::create(rewriter, loc, to, source, cut, sizes);
  }
  rewriter.replaceAllOpUsesWith(op, castTensor(rewriter, loc, source, to));
  return success();
}

LogicalResult SizeSimplifier::visit(Operation *op) {
  rewriter.setInsertionPoint(op);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    return reshape.getSource().getType().hasStaticShape() &&
                   reshape.getType().hasStaticShape()
               ? success()
               : takeApart(reshape);
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isIntOrIndex())
    return success();
  Value result = op->getResult(0), simpler;
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    if (std::optional<bool> holds = decide(compare))
      simpler = arith::ConstantIntOp::create(rewriter, op->getLoc(), *holds, 1);
  } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    if (std::optional<int64_t> holds =
            getConstantIntValue(choice.getCondition()))
      simpler = *holds ? choice.getTrueValue() : choice.getFalseValue();
  } else if (AffineExpr size = evaluate(op);
             size && result.getType().isInteger(64)) {
    known[result] = size;
  } else if (size && result.getType().isIndex() &&
             !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    simpler = getValueOrCreateConstantIndexOp(
        rewriter, op->getLoc(), prover.build(rewriter, op->getLoc(), size));
  }
  if (simpler)
    rewriter.replaceAllUsesWith(result, simpler);
  return success();
}

LogicalResult pcf::simplifySizes(RewriterBase &rewriter,
                                 func::FuncOp function) {
  SizeSimplifier simplifier(rewriter);
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front())))
    if (failed(simplifier.visit(op)))
      return failure();
  eraseDeadOps(rewriter, function);
  return success();
}
