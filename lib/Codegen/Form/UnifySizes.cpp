#include "Analysis/Functions.h"
#include "Codegen/Form/Form.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// An argument and one of its dimensions, or `kConstant` and a number.
/// Constants sort first, so they lead their classes.
using Size = std::pair<int64_t, int64_t>;
constexpr int64_t kConstant = -1;

class SizeClasses {
public:
  std::optional<Size> identify(OpFoldResult size) const;
  Size getLeader(Size size) const;
  LogicalResult unite(OpFoldResult lhs, OpFoldResult rhs, Location loc,
                      StringRef reason);
  /// Asserts each equality that was not known before.
  void buildAssertions(OpBuilder &builder, func::FuncOp function) const;

private:
  struct Parent {
    Size size;
    Location loc;
    std::string reason;
  };
  std::map<Size, Parent> parents;
};
} // namespace

static Value buildSize(OpBuilder &builder, Location loc, func::FuncOp function,
                       Size size) {
  auto [argument, number] = size;
  if (argument == kConstant)
    return arith::ConstantIndexOp::create(builder, loc, number);
  return linalg::createOrFoldDimOp(builder, loc, function.getArgument(argument),
                                   number);
}

std::optional<Size> SizeClasses::identify(OpFoldResult size) const {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return Size{kConstant, *constant};
  Operation *op = cast<Value>(size).getDefiningOp();
  if (isa_and_present<arith::IndexCastOp>(op) &&
      (op->getResult(0).getType().isIndex() ||
       op->getResult(0).getType().isInteger(64)))
    return identify(op->getOperand(0));
  auto dim = dyn_cast_if_present<ShapedDimOpInterface>(op);
  BlockArgument argument = dim ? getArgument(dim.getShapedValue()) : nullptr;
  std::optional<int64_t> index =
      argument ? getConstantIntValue(dim.getDimension()) : std::nullopt;
  if (!index)
    return std::nullopt;
  return Size{argument.getArgNumber(), *index};
}

Size SizeClasses::getLeader(Size size) const {
  for (auto parent = parents.find(size); parent != parents.end();
       parent = parents.find(size))
    size = parent->second.size;
  return size;
}

LogicalResult SizeClasses::unite(OpFoldResult lhs, OpFoldResult rhs,
                                 Location loc, StringRef reason) {
  std::optional<Size> first = identify(lhs), second = identify(rhs);
  if (!first || !second)
    return success();
  auto [leader, follower] =
      std::minmax({getLeader(*first), getLeader(*second)});
  if (leader == follower)
    return success();
  if (follower.first == kConstant)
    return emitError(loc) << "one dimension must have both size "
                          << leader.second << " and size " << follower.second
                          << "; make the shapes agree";
  parents.emplace(follower, Parent{leader, loc, reason.str()});
  return success();
}

void SizeClasses::buildAssertions(OpBuilder &builder,
                                  func::FuncOp function) const {
  builder.setInsertionPointToStart(&function.front());
  for (const auto &[size, parent] : parents) {
    Value leader = buildSize(builder, parent.loc, function, parent.size);
    Value follower = buildSize(builder, parent.loc, function, size);
    cf::AssertOp::create(builder, parent.loc,
                         arith::CmpIOp::create(builder, parent.loc,
                                               arith::CmpIPredicate::eq, leader,
                                               follower),
                         parent.reason);
  }
}

static LogicalResult uniteLoopSizes(RewriterBase &rewriter,
                                    SizeClasses &classes, linalg::LinalgOp op) {
  rewriter.setInsertionPoint(op);
  SmallVector<SmallVector<OpFoldResult>> loops(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<RankedTensorType>(operand.get().getType()))
      continue;
    for (auto [expr, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         buildSizes(rewriter, op.getLoc(), operand.get())))
      if (auto dim = dyn_cast<AffineDimExpr>(expr);
          dim && classes.identify(size))
        loops[dim.getPosition()].push_back(size);
  }
  for (ArrayRef<OpFoldResult> sizes : loops)
    for (OpFoldResult size : sizes)
      if (failed(classes.unite(sizes.front(), size, op.getLoc(),
                               describeNeed(op, kAgreeingOperands))))
        return failure();
  return success();
}

static void nameSizes(func::FuncOp function, const SizeClasses &classes) {
  Builder builder(function.getContext());
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<ShapedType>(argument.getType());
    if (!type || type.hasStaticShape())
      continue;
    auto sizes =
        llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) {
          auto [leader, number] =
              classes.getLeader({argument.getArgNumber(), dim});
          return leader == kConstant
                     ? builder.getI64IntegerAttr(number)
                     : getArgumentSize(function, leader, number);
        });
    function.setArgAttr(argument.getArgNumber(), kSizesAttr,
                        builder.getArrayAttr(sizes));
  }
}

LogicalResult pcf::unifySizes(RewriterBase &rewriter, func::FuncOp function) {
  resolveSizes(rewriter, function);
  SizeClasses classes;
  for (Operation &op : function.front()) {
    auto assertion = dyn_cast<cf::AssertOp>(op);
    auto compare =
        assertion ? assertion.getArg().getDefiningOp<arith::CmpIOp>() : nullptr;
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
        failed(classes.unite(compare.getLhs(), compare.getRhs(), op.getLoc(),
                             assertion.getMsg())))
      return failure();
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
        linalgOp && failed(uniteLoopSizes(rewriter, classes, linalgOp)))
      return failure();
  }
  nameSizes(function, classes);

  // A loop's results get sizes in the leaders' terms too, so that its tiles can
  // be shown to cover them.
  for (auto forall : function.getOps<scf::ForallOp>())
    for (OpOperand &init : forall.getOutputsMutable()) {
      auto type = cast<RankedTensorType>(init.get().getType());
      // One that is only written to a buffer need not be covered.
      if (type.hasStaticShape() || !getArgument(init.get()) ||
          llvm::all_of(
              forall.getTiedOpResult(&init).getUsers(), [&](Operation *user) {
                return isa<bufferization::MaterializeInDestinationOp>(user) &&
                       user->getOperand(1) == getArgument(init.get());
              }))
        continue;
      rewriter.setInsertionPoint(forall);
      SmallVector<OpFoldResult> zeros(type.getRank(), rewriter.getIndexAttr(0));
      Slice all =
          Slice::dense(function.getContext(), zeros,
                       buildSizes(rewriter, forall.getLoc(), init.get()));
      init.set(tensor::ExtractSliceOp::create(rewriter, forall.getLoc(), type,
                                              init.get(), all.offsets,
                                              all.sizes, all.strides));
    }

  function.walk([&](Operation *op) {
    std::optional<Size> size = isa<ShapedDimOpInterface>(op)
                                   ? classes.identify(op->getResult(0))
                                   : std::nullopt;
    if (!size || classes.getLeader(*size) == *size)
      return;
    rewriter.setInsertionPoint(op);
    rewriter.replaceOp(op, buildSize(rewriter, op->getLoc(), function,
                                     classes.getLeader(*size)));
  });
  gatherAssertions(rewriter, function);
  classes.buildAssertions(rewriter, function);
  return success();
}
