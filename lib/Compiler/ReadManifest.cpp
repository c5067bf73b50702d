#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Compiler/Pipeline.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pcf;
using runtime::Role;
using runtime::Size;

namespace {
class FunctionReader {
public:
  explicit FunctionReader(func::FuncOp function)
      : function(function), result{function.getName().str()} {}

  FailureOr<runtime::Function> run();

private:
  Size readSize(OpFoldResult index);
  Size readOp(Operation *op);
  Size readCondition(Value condition);
  Size readExpr(AffineExpr expr, AffineMap map, ValueRange operands);
  SmallVector<Size> readShape(Value shaped);
  void addValue(std::string name, Role role, Value value, Value buffer);
  void addArgument(BlockArgument argument);
  void addLaunch(gpu::LaunchFuncOp launch);
  Size refuse(Location loc);

  func::FuncOp function;
  runtime::Function result;
  DenseMap<Value, std::string> names;
  /// An expression is a tree, so sizes that share their parts could blow it up.
  int64_t budget = 1'000'000;
  bool hasFailed = false;
};
} // namespace

Size FunctionReader::refuse(Location loc) {
  if (!std::exchange(hasFailed, true))
    emitError(
        loc,
        "a size must follow from the shapes and index arguments of "
        "the function, by sums, "
        "products, quotients, minima, maxima and choices; pass this one as "
        "an index argument");
  return {};
}

Size FunctionReader::readExpr(AffineExpr expr, AffineMap map,
                              ValueRange operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue()};
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return readSize(operands[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return readSize(operands[map.getNumDims() + symbol.getPosition()]);
  constexpr std::array kOperators{"add", "mul", "mod", "floordiv", "ceildiv"};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  return Size::apply(kOperators[static_cast<size_t>(expr.getKind())],
                     readExpr(binary.getLHS(), map, operands),
                     readExpr(binary.getRHS(), map, operands));
}

static Size subtract(const Size &lhs, const Size &rhs) {
  return Size::apply("add", lhs, Size::apply("mul", rhs, {-1}));
}

/// 1 where `condition` holds, and 0 elsewhere. Sizes are not negative, so their
/// signed and unsigned orders agree.
Size FunctionReader::readCondition(Value condition) {
  using enum arith::CmpIPredicate;
  Operation *op = condition.getDefiningOp();
  if (isa_and_present<arith::AndIOp, arith::OrIOp>(op) && --budget >= 0)
    return Size::apply(isa<arith::AndIOp>(op) ? "min" : "max",
                       readCondition(op->getOperand(0)),
                       readCondition(op->getOperand(1)));
  auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
  if (!compare)
    return refuse(condition.getLoc());
  Size lhs = readSize(compare.getLhs()), rhs = readSize(compare.getRhs());
  auto isBelow = [](const Size &a, const Size &b) {
    return Size::apply("min", Size::apply("max", subtract(b, a), {0}), {1});
  };
  arith::CmpIPredicate predicate = compare.getPredicate();
  bool isNegated = llvm::is_contained({eq, sle, ule, sge, uge}, predicate);
  if (isNegated)
    predicate = arith::invertPredicate(predicate);
  Size holds = Size::apply(
      "max", predicate == sgt || predicate == ugt ? Size() : isBelow(lhs, rhs),
      predicate == slt || predicate == ult ? Size() : isBelow(rhs, lhs));
  return isNegated ? subtract({1}, holds) : holds;
}

Size FunctionReader::readOp(Operation *op) {
  auto binary = [&](const char *name) {
    return [=, this](auto) {
      return Size::apply(name, readSize(op->getOperand(0)),
                         readSize(op->getOperand(1)));
    };
  };
  return TypeSwitch<Operation *, Size>(op)
      .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          [&](auto affineOp) {
            AffineMap map = affineOp.getMap();
            Size size = readExpr(map.getResult(0), map, op->getOperands());
            for (AffineExpr expr : map.getResults().drop_front())
              size = Size::apply(isa<affine::AffineMinOp>(op) ? "min" : "max",
                                 size, readExpr(expr, map, op->getOperands()));
            return size;
          })
      .Case<arith::AddIOp>(binary("add"))
      .Case<arith::MulIOp>(binary("mul"))
      .Case<arith::RemSIOp, arith::RemUIOp>(binary("mod"))
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
          binary("floordiv"))
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>(binary("ceildiv"))
      .Case<arith::MinSIOp, arith::MinUIOp>(binary("min"))
      .Case<arith::MaxSIOp, arith::MaxUIOp>(binary("max"))
      .Case([&](arith::SubIOp) {
        return subtract(readSize(op->getOperand(0)),
                        readSize(op->getOperand(1)));
      })
      .Case([&](arith::SelectOp select) {
        Size other = readSize(select.getFalseValue());
        return Size::apply(
            "add", other,
            Size::apply("mul", readCondition(select.getCondition()),
                        subtract(readSize(select.getTrueValue()), other)));
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp>(
          [&](auto) { return readSize(op->getOperand(0)); })
      .Case([&](ShapedDimOpInterface dim) {
        SmallVector<Size> shape = readShape(dim.getShapedValue());
        int64_t index = getConstantIntValue(dim.getDimension()).value_or(-1);
        return index >= 0 && index < std::ssize(shape) ? shape[index]
                                                       : refuse(op->getLoc());
      })
      .Default([&](Operation *) { return refuse(op->getLoc()); });
}

static Size getStrideSymbol(BlockArgument argument, size_t dim) {
  return {0, getArgumentName(argument.getArgNumber()) + "_stride" +
                 std::to_string(dim)};
}

Size FunctionReader::readSize(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {*constant};
  auto value = cast<Value>(index);
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && value.getType().isIndex())
    return {0, getArgumentName(argument.getArgNumber())};
  if (auto parts = value.getDefiningOp<memref::ExtractStridedMetadataOp>())
    if (BlockArgument argument = getArgument(parts.getSource()))
      for (auto [dim, stride] : llvm::enumerate(parts.getStrides()))
        if (stride == value)
          return getStrideSymbol(argument, dim);
  if (!value.getDefiningOp() || hasFailed || --budget < 0)
    return refuse(value.getLoc());
  return readOp(value.getDefiningOp());
}

SmallVector<Size> FunctionReader::readShape(Value shaped) {
  auto type = cast<ShapedType>(shaped.getType());
  auto readAll = [&](ArrayRef<OpFoldResult> sizes) {
    return llvm::map_to_vector(
        sizes, [&](OpFoldResult size) { return readSize(size); });
  };
  if (type.hasStaticShape())
    return readAll(getAsIndexOpFoldResult(type.getContext(), type.getShape()));
  if (auto argument = dyn_cast<BlockArgument>(shaped))
    return llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) {
      Attribute size = getArgumentSize(function, argument.getArgNumber(), dim);
      auto name = dyn_cast<StringAttr>(size);
      return name ? Size{0, name.str()}
                  : Size{cast<IntegerAttr>(size).getInt()};
    });
  return TypeSwitch<Operation *, SmallVector<Size>>(shaped.getDefiningOp())
      .Case([&](memref::AllocOp op) { return readAll(op.getMixedSizes()); })
      .Case([&](memref::ExpandShapeOp op) {
        return readAll(op.getMixedOutputShape());
      })
      .Case([&](memref::CollapseShapeOp op) {
        SmallVector<Size> source = readShape(op.getSrc());
        return llvm::map_to_vector(op.getReassociationIndices(),
                                   [&](const ReassociationIndices &group) {
                                     Size size = source[group.front()];
                                     for (int64_t dim : llvm::drop_begin(group))
                                       size = Size::apply("mul", size,
                                                          source[dim]);
                                     return size;
                                   });
      })
      .Case<bufferization::ToTensorOp, bufferization::ToBufferOp,
            memref::CastOp>(
          [&](Operation *op) { return readShape(op->getOperand(0)); })
      .Default([&](Operation *op) {
        return SmallVector<Size>(type.getRank(), refuse(op->getLoc()));
      });
}

void FunctionReader::addValue(std::string name, Role role, Value value,
                              Value buffer) {
  std::string type;
  llvm::raw_string_ostream(type) << getElementTypeOrSelf(value);
  SmallVector<Size> shape =
      role == Role::Scalar ? SmallVector<Size>() : readShape(value);
  names.try_emplace(buffer, name);
  result.values.push_back({std::move(name),
                           role,
                           runtime::ElementType::find(type),
                           {shape.begin(), shape.end()}});
}

void FunctionReader::addArgument(BlockArgument argument) {
  Role role = isa<ShapedType>(argument.getType()) ? Role::Input : Role::Scalar;
  if (function.getArgAttr(argument.getArgNumber(), kWrittenAttr))
    role = Role::Inout;
  addValue(getArgumentName(argument.getArgNumber()), role, argument, argument);
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type)
    return;
  runtime::Value &value = result.values.back();
  value.alignment = getAlignment(argument);
  if (getLeadingDimension(type))
    value.maxLeadingStride = getMaxLeadingStride(type);
  if (!type.getLayout().isIdentity())
    for (auto [dim, stride] : llvm::enumerate(type.getStridesAndOffset().first))
      value.strides.push_back(ShapedType::isStatic(stride)
                                  ? Size{stride}
                                  : getStrideSymbol(argument, dim));
}

/// The argument or allocation that a buffer or a returned tensor stands for.
static Value getStorage(Value value) {
  if (auto toTensor = value.getDefiningOp<bufferization::ToTensorOp>())
    value = toTensor.getBuffer();
  value = getRootBuffer(value);
  auto toBuffer = value.getDefiningOp<bufferization::ToBufferOp>();
  return toBuffer ? toBuffer.getTensor() : value;
}

void FunctionReader::addLaunch(gpu::LaunchFuncOp launch) {
  auto number = [&](Value value) { return readSize(value).number; };
  runtime::Launch entry{
      launch.getKernelName().str(),
      {readSize(launch.getGridSizeX()), readSize(launch.getGridSizeY()),
       readSize(launch.getGridSizeZ())},
      {number(launch.getBlockSizeX()), number(launch.getBlockSizeY()),
       number(launch.getBlockSizeZ())}};
  if (Value bytes = launch.getDynamicSharedMemorySize())
    entry.dynamicSharedBytes = number(bytes);
  for (Value operand : launch.getKernelOperands()) {
    Value storage =
        isa<ShapedType>(operand.getType()) ? getStorage(operand) : operand;
    if (storage.getDefiningOp<memref::AllocOp>() && !names.contains(storage))
      addValue("workspace" + std::to_string(result.count(Role::Workspace)),
               Role::Workspace, storage, storage);
    entry.arguments.push_back(names.contains(storage) ? names[storage]
                                                      : readSize(operand).name);
  }
  result.launches.push_back(std::move(entry));
}

FailureOr<runtime::Function> FunctionReader::run() {
  for (BlockArgument argument : function.getArguments())
    addArgument(argument);
  for (auto [index, value] :
       llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Value storage = getStorage(value);
    if (!llvm::is_contained(cast<ShapedType>(value.getType()).getShape(), 0) &&
        (!storage.getDefiningOp<memref::AllocOp>() || names.contains(storage)))
      return function.emitError()
             << "result " << index
             << " has no buffer of its own; return a linalg.copy of it";
    addValue("result" + std::to_string(index), Role::Output, value, storage);
  }
  for (auto launch : function.getOps<gpu::LaunchFuncOp>())
    addLaunch(launch);
  if (hasFailed)
    return failure();
  return std::move(result);
}

FailureOr<runtime::Manifest> pcf::readManifest(ModuleOp module,
                                               StringRef target) {
  runtime::Manifest manifest{target.str()};
  for (func::FuncOp function : getCompiledFunctions(module)) {
    FailureOr<runtime::Function> entry = FunctionReader(function).run();
    if (failed(entry))
      return failure();
    manifest.functions.push_back(std::move(*entry));
  }
  return manifest;
}
