#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Analysis/SizeReader.h"
#include "Compiler/Pipeline.h"
#include "Support/TensorSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::pcf;
using runtime::Role;
using runtime::Size;

namespace {
class FunctionReader {
public:
  explicit FunctionReader(func::FuncOp function)
      : function(function), sizes(function), result{function.getName().str()} {}

  FailureOr<runtime::Function> run();

private:
  Size require(const std::optional<Size> &size);
  Size readSize(Value index) { return require(sizes.read(index)); }
  std::vector<Size> readShape(Value shaped);
  void addRequirement(cf::AssertOp assertion);
  void addValue(std::string name, Role role, Value value, Value buffer);
  void addArgument(BlockArgument argument);
  std::string getName(Value operand);
  std::string addTileMap(pcf_gpu::TileMapOp op);
  void addLaunch(gpu::LaunchFuncOp launch);

  func::FuncOp function;
  SizeReader sizes;
  runtime::Function result;
  DenseMap<Value, std::string> names;
  bool hasFailed = false;
};
} // namespace

Size FunctionReader::require(const std::optional<Size> &size) {
  if (!size && !std::exchange(hasFailed, true))
    emitError(sizes.culprit.value_or(function.getLoc()),
              "a size must follow from the shapes and index arguments of the "
              "function, by sums, products, quotients, minima, maxima and "
              "choices; pass this one as an index argument");
  return size.value_or(Size());
}

std::vector<Size> FunctionReader::readShape(Value shaped) {
  std::vector<Size> shape;
  for (int64_t dim : llvm::seq(cast<ShapedType>(shaped.getType()).getRank()))
    shape.push_back(require(sizes.read(shaped, dim)));
  return shape;
}

void FunctionReader::addRequirement(cf::AssertOp assertion) {
  Size holds = readSize(assertion.getArg());
  std::string message = assertion.getMsg().str();
  if (holds != Size{1}) {
    result.requirements.push_back({holds, message});
    return;
  }
  // The shapes of the arguments say that these two are equal, but not why.
  auto compare = assertion.getArg().getDefiningOp<arith::CmpIOp>();
  if (!compare)
    return;
  // A constant may stand on either side.
  Value later = getConstantIntValue(compare.getRhs()) ? compare.getLhs()
                                                      : compare.getRhs();
  auto dim = later.getDefiningOp<ShapedDimOpInterface>();
  if (BlockArgument argument =
          dim ? getArgument(dim.getShapedValue()) : nullptr)
    result.values[argument.getArgNumber()].shapeReasons.try_emplace(
        readSize(dyn_cast<Value>(dim.getDimension())).number, message);
}

void FunctionReader::addValue(std::string name, Role role, Value value,
                              Value buffer) {
  std::string type;
  llvm::raw_string_ostream(type) << getElementTypeOrSelf(value);
  names.try_emplace(buffer, name);
  result.values.push_back(
      {std::move(name), role, runtime::ElementType::find(type),
       role == Role::Scalar ? std::vector<Size>() : readShape(value)});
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

std::string FunctionReader::getName(Value operand) {
  Value storage =
      isa<ShapedType>(operand.getType()) ? getStorage(operand) : operand;
  if (auto alloc = storage.getDefiningOp<memref::AllocOp>();
      alloc && !names.contains(storage)) {
    addValue("workspace" + std::to_string(result.count(Role::Workspace)),
             Role::Workspace, storage, storage);
    result.values.back().isZeroed = alloc->hasAttr(pcf_gpu::kZeroedAttr);
  }
  return names.contains(storage) ? names[storage] : readSize(operand).name;
}

std::string FunctionReader::addTileMap(pcf_gpu::TileMapOp op) {
  runtime::TileMap map{"map" + std::to_string(result.tileMaps.size()),
                       getName(op.getBuffer()), readSize(op.getOffset())};
  for (auto [size, stride] : llvm::zip(op.getSizes(), op.getStrides())) {
    map.sizes.push_back(readSize(size));
    map.strides.push_back(readSize(stride));
  }
  map.box = op.getBox();
  return result.tileMaps.emplace_back(std::move(map)).name;
}

void FunctionReader::addLaunch(gpu::LaunchFuncOp launch) {
  auto number = [&](Value value) { return readSize(value).number; };
  auto choice = launch.getGridSizeX().getDefiningOp<arith::SelectOp>();
  bool isConditional = choice && isZeroInteger(choice.getFalseValue());
  runtime::Launch entry{
      launch.getKernelName().str(),
      {readSize(isConditional ? choice.getTrueValue() : launch.getGridSizeX()),
       readSize(launch.getGridSizeY()), readSize(launch.getGridSizeZ())},
      {number(launch.getBlockSizeX()), number(launch.getBlockSizeY()),
       number(launch.getBlockSizeZ())}};
  if (Value bytes = launch.getDynamicSharedMemorySize())
    entry.dynamicSharedBytes = number(bytes);
  if (isConditional)
    entry.when = readSize(choice.getCondition());
  auto origin = launch->getAttrOfType<StringAttr>(kOriginAttr);
  entry.origin = origin ? origin.str() : entry.kernel;
  entry.isEarly = launch->hasAttr(kEarlyAttr);
  for (Value operand : launch.getKernelOperands()) {
    auto map = operand.getDefiningOp<pcf_gpu::TileMapOp>();
    entry.arguments.push_back(map ? addTileMap(map) : getName(operand));
  }
  result.launches.push_back(std::move(entry));
}

FailureOr<runtime::Function> FunctionReader::run() {
  for (BlockArgument argument : function.getArguments())
    addArgument(argument);
  for (auto [index, value] :
       llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Value storage = getStorage(value);
    bool ownsBuffer =
        storage.getDefiningOp<memref::AllocOp>() && !names.contains(storage);
    if (!ownsBuffer && !hasNoElements(value))
      return function.emitError()
             << "result " << index
             << " has no buffer of its own; return a linalg.copy of it";
    addValue("result" + std::to_string(index), Role::Output, value, storage);
  }
  for (auto assertion : function.getOps<cf::AssertOp>())
    addRequirement(assertion);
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
