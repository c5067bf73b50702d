#include "Conversion/IndexBuilder.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::pcf;

void IndexBuilder::moveTo(Operation *op) {
  rewriter.setInsertionPoint(op);
  loc = op->getLoc();
}

Value IndexBuilder::constant(int64_t value) {
  return arith::ConstantIndexOp::create(rewriter, loc, value);
}

Value IndexBuilder::build(OpFoldResult index) {
  auto value = dyn_cast<Value>(index);
  return value ? value
               : constant(cast<IntegerAttr>(cast<Attribute>(index)).getInt());
}

Value IndexBuilder::build(const LinearForm &form) {
  // Terms from outer regions first, so that their sum can leave a loop.
  auto getDepth = [](Value value) {
    int64_t depth = 0;
    for (Region *region = value.getParentRegion(); region;
         region = region->getParentRegion())
      ++depth;
    return depth;
  };
  auto terms = llvm::to_vector(form.terms);
  llvm::stable_sort(terms, [&](auto a, auto b) {
    return getDepth(a.first) < getDepth(b.first);
  });
  Value sum;
  for (auto [value, factor] : terms) {
    Value term = factor == 1 ? value
                             : arith::MulIOp::create(rewriter, loc, value,
                                                     constant(factor));
    sum = sum ? arith::AddIOp::create(rewriter, loc, sum, term) : term;
  }
  if (!sum)
    return constant(form.constant);
  return form.constant ? arith::AddIOp::create(rewriter, loc, sum,
                                               constant(form.constant))
                       : sum;
}

LinearForm IndexBuilder::multiply(const LinearForm &a, const LinearForm &b) {
  LinearForm product;
  if (a.terms.empty() || b.terms.empty()) {
    product.add(a.terms.empty() ? b : a,
                a.terms.empty() ? a.constant : b.constant);
    return product;
  }
  // Term by term, so that what is uniform stays apart from what is not.
  Value factor = build(b);
  product.terms[factor] = a.constant;
  for (auto [value, scale] : a.terms)
    product.terms[arith::MulIOp::create(rewriter, loc, value, factor)] = scale;
  product.add({});
  return product;
}

Value IndexBuilder::buildDivision(AffineExprKind kind, Value lhs, Value rhs) {
  if (kind == AffineExprKind::CeilDiv) {
    Value bump = build<arith::SubIOp>(rhs, constant(1));
    return buildDivision(AffineExprKind::FloorDiv,
                         build<arith::AddIOp>(lhs, bump), rhs);
  }
  bool isMod = kind == AffineExprKind::Mod;
  int64_t by = facts.get(rhs).getConstant().value_or(0);
  if (by > 0 && llvm::isPowerOf2_64(by))
    return isMod ? build<arith::AndIOp>(lhs, constant(by - 1))
                 : build<arith::ShRSIOp>(lhs, constant(llvm::Log2_64(by)));
  // A size of zero may divide the index of an element that is masked out.
  rhs = build<arith::MaxSIOp>(rhs, constant(1));
  if (facts.get(lhs).min >= 0)
    return isMod ? build<arith::RemUIOp>(lhs, rhs)
                 : build<arith::DivUIOp>(lhs, rhs);
  Value quotient = build<arith::FloorDivSIOp>(lhs, rhs);
  return isMod ? build<arith::SubIOp>(lhs, build<arith::MulIOp>(quotient, rhs))
               : quotient;
}

Value IndexBuilder::build(AffineExpr expr, ValueRange dims,
                          ValueRange symbols) {
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return constant(number.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Value lhs = build(binary.getLHS(), dims, symbols);
  Value rhs = build(binary.getRHS(), dims, symbols);
  if (expr.getKind() == AffineExprKind::Add)
    return build<arith::AddIOp>(lhs, rhs);
  if (expr.getKind() == AffineExprKind::Mul)
    return build<arith::MulIOp>(lhs, rhs);
  return buildDivision(expr.getKind(), lhs, rhs);
}

Value IndexBuilder::simplify(Value value) {
  Operation *op = value.getDefiningOp();
  bool isCondition = value.getType().isInteger(1);
  if (!op || op->hasTrait<OpTrait::ConstantLike>() ||
      !(isCondition || value.getType().isIndex()))
    return value;
  if (std::optional<int64_t> known = facts.get(value).getConstant())
    return isCondition ? arith::ConstantOp::create(rewriter, loc,
                                                   rewriter.getBoolAttr(*known))
                       : constant(*known);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    Value lhs = op->getOperand(0), rhs = op->getOperand(1);
    if (facts.get(lhs).max <= facts.get(rhs).min)
      return isa<arith::MinSIOp>(op) ? lhs : rhs;
    if (facts.get(rhs).max <= facts.get(lhs).min)
      return isa<arith::MinSIOp>(op) ? rhs : lhs;
  }
  return value;
}

/// The copy stands beside `load`, where memory is the same.
Value IndexBuilder::loadForLane(pcf_gpu::LoadOp load, Value lane) {
  if (facts.get(lane).table.empty() || load.getSpread() ||
      load.getTransposed() || !isa<BlockArgument>(load.getBuffer()))
    return {};
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(load);
  lane =
      buildForLane(lane, gpu::LaneIdOp::create(rewriter, loc, IntegerAttr()));
  IRMapping mapping;
  for (Value operand : load->getOperands().drop_front()) {
    Value copy = lane ? buildForLane(operand, lane) : Value();
    if (!copy)
      return {};
    mapping.map(operand, copy);
  }
  return rewriter.clone(*load, mapping)->getResult(0);
}

Value IndexBuilder::buildForLane(Value value, Value lane) {
  DenseMap<Value, Value> rebuilt;
  auto rebuild = [&](auto &self, Value original) -> Value {
    Operation *op = original.getDefiningOp();
    if (isa_and_present<gpu::LaneIdOp>(op))
      return lane;
    const Facts &known = facts.get(original);
    // What depends on the thread alone is cloned, so that it can stand
    // anywhere.
    if (known.isUniform && known.table.empty())
      return known.getConstant() && original.getType().isIndex()
                 ? constant(known.min)
                 : original;
    if (auto load = dyn_cast_if_present<pcf_gpu::LoadOp>(op))
      return loadForLane(load, lane);
    if (!op ||
        !(isa<arith::ArithDialect, gpu::GPUDialect>(op->getDialect()) ||
          isa<vector::ExtractOp>(op)) ||
        !isPure(op))
      return {};
    if (Value done = rebuilt.lookup(original))
      return done;
    IRMapping mapping;
    for (Value operand : op->getOperands()) {
      Value copy = self(self, operand);
      if (!copy)
        return {};
      mapping.map(operand, copy);
    }
    rewriter.clone(*op, mapping);
    return rebuilt[original] = mapping.lookup(original);
  };
  return rebuild(rebuild, value);
}

static Value expandAffineOp(IndexBuilder &builder, Operation *op) {
  auto map = op->getAttrOfType<AffineMapAttr>("map").getValue();
  ValueRange dims = op->getOperands().take_front(map.getNumDims());
  ValueRange symbols = op->getOperands().drop_front(map.getNumDims());
  Value result;
  for (AffineExpr expr : map.getResults()) {
    Value next = builder.build(expr, dims, symbols);
    if (!result)
      result = next;
    else if (isa<affine::AffineMinOp>(op))
      result = builder.build<arith::MinSIOp>(result, next);
    else
      result = builder.build<arith::MaxSIOp>(result, next);
  }
  return result;
}

void pcf::simplifyIndices(RewriterBase &rewriter, gpu::GPUFuncOp kernel,
                          int64_t lanes) {
  RewritePatternSet patterns(kernel.getContext());
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  walkAndApplyPatterns(kernel, std::move(patterns));

  IndexBuilder builder(rewriter, kernel, lanes);
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() != 1 || op->getNumRegions() || op->use_empty())
      return;
    builder.moveTo(op);
    Value simpler =
        isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op)
            ? expandAffineOp(builder, op)
            : builder.simplify(op->getResult(0));
    if (simpler != op->getResult(0))
      rewriter.replaceAllUsesWith(op->getResult(0), simpler);
  });
}
