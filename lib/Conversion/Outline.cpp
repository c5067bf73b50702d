// Each outermost parallel op becomes a kernel and its launch:
//
//   pcf.loop scope(#pcf.workgroup) count(%n) { body }
//   =>  gpu.launch_func @main_0 blocks(%n) args(buffers, sizes, scalars)
//       gpu.func @main_0(...) { %id = gpu.block_id x; body }

#include "Analysis/Buffers.h"
#include "Analysis/Functions.h"
#include "Analysis/Kernels.h"
#include "Conversion/Conversion.h"
#include "Conversion/Grid.h"
#include "Dialect/PCF/Transforms/Utils.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::pcf;

namespace {
/// Builds one kernel. Its arguments are only what a manifest can name: whole
/// buffers, the function's scalars, and the sizes of its tensors. All else that
/// the kernel needs is computed again inside.
class Outliner {
public:
  Outliner(RewriterBase &host, ParallelOpInterface op, SymbolTable &hostSymbols,
           SymbolTable &kernels)
      : host(host), device(host.getContext()), op(op), hostSymbols(hostSymbols),
        kernels(kernels), function(cast<func::FuncOp>(op->getParentOp())) {}

  LogicalResult run(StringRef name, const Target &target);

private:
  FailureOr<int64_t> countThreads(const Target &target);
  Value pass(Value value);
  Value passSize(BlockArgument argument, int64_t dim);
  Value passBuffer(Value buffer, ArrayRef<OpFoldResult> sizes);
  Value passStride(Value stride, MemRefType type, int64_t dim);
  Value passView(Value view, ArrayRef<OpFoldResult> sizes);
  Value define(Value value);
  Value get(Value value);

  RewriterBase &host;
  OpBuilder device;
  ParallelOpInterface op;
  SymbolTable &hostSymbols, &kernels;
  func::FuncOp function;
  gpu::GPUFuncOp kernel;
  SmallVector<Value> arguments;
  IRMapping mapping;
  DenseMap<Attribute, Value> sizes;
  /// By tensor argument, since bufferization asks for its buffer at each use.
  DenseMap<Value, Value> buffers;
  /// Of the buffers that the host owns, by the kernel's argument.
  SmallVector<std::pair<unsigned, int64_t>> alignments;
};
} // namespace

Value Outliner::pass(Value value) {
  arguments.push_back(value);
  return kernel.getBody().addArgument(value.getType(), value.getLoc());
}

Value Outliner::passSize(BlockArgument argument, int64_t dim) {
  Location loc = op.getLoc();
  Attribute size = getArgumentSize(function, argument.getArgNumber(), dim);
  if (auto constant = dyn_cast<IntegerAttr>(size))
    return arith::ConstantIndexOp::create(device, loc, constant.getInt());
  Value &known = sizes[size];
  if (!known) {
    // The maximum tells range analysis that a size is not negative.
    Value passed = pass(linalg::createOrFoldDimOp(host, loc, argument, dim));
    known = arith::MaxSIOp::create(
        device, loc, passed, arith::ConstantIndexOp::create(device, loc, 0));
  }
  return known;
}

/// A buffer is passed as one pointer, which only a static type can stand for.
Value Outliner::passBuffer(Value buffer, ArrayRef<OpFoldResult> shape) {
  auto type = cast<MemRefType>(buffer.getType());
  Location loc = op.getLoc();
  if (type.hasStaticShape())
    return pass(buffer);
  Value start = pass(memref::ExtractStridedMetadataOp::create(host, loc, buffer)
                         .getBaseBuffer());
  SmallVector<OpFoldResult> strides(shape.size(), device.getIndexAttr(1));
  for (size_t dim = shape.size() - 1; dim > 0; --dim)
    strides[dim - 1] = getAsOpFoldResult(device.createOrFold<arith::MulIOp>(
        loc, getValueOrCreateConstantIndexOp(device, loc, strides[dim]),
        getValueOrCreateConstantIndexOp(device, loc, shape[dim])));
  return memref::ReinterpretCastOp::create(
      device, loc, start, device.getIndexAttr(0), shape, strides);
}

Value Outliner::passStride(Value stride, MemRefType type, int64_t dim) {
  Location loc = op.getLoc();
  stride = pass(stride);
  if (getLeadingDimension(type) != dim)
    return stride;
  // The host has checked this already, if it has read the manifest.
  Value limit =
      arith::ConstantIndexOp::create(device, loc, getMaxLeadingStride(type));
  cf::AssertOp::create(device, loc,
                       arith::CmpIOp::create(device, loc,
                                             arith::CmpIPredicate::ule, stride,
                                             limit),
                       "the stride is past its limit");
  Value zero = arith::ConstantIndexOp::create(device, loc, 0);
  return arith::MinSIOp::create(
      device, loc, arith::MaxSIOp::create(device, loc, stride, zero), limit);
}

/// A strided memref is passed as a view of its first element.
Value Outliner::passView(Value view, ArrayRef<OpFoldResult> shape) {
  Location loc = op.getLoc();
  auto type = cast<MemRefType>(view.getType());
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  auto getOffset = [&, known = knownOffset](
                       memref::ExtractStridedMetadataOp parts) {
    return ShapedType::isStatic(known) ? OpFoldResult(host.getIndexAttr(known))
                                       : parts.getOffset();
  };
  auto outer = memref::ExtractStridedMetadataOp::create(host, loc, view);
  Value first = pass(memref::ReinterpretCastOp::create(
      host, loc, outer.getBaseBuffer(), getOffset(outer),
      ArrayRef<OpFoldResult>(), ArrayRef<OpFoldResult>()));
  SmallVector<OpFoldResult> strides;
  for (auto [dim, known] : llvm::enumerate(knownStrides))
    strides.push_back(ShapedType::isStatic(known)
                          ? OpFoldResult(host.getIndexAttr(known))
                          : passStride(outer.getStrides()[dim], type, dim));
  return memref::ReinterpretCastOp::create(
      device, loc, first,
      getOffset(memref::ExtractStridedMetadataOp::create(device, loc, first)),
      shape, strides);
}

/// Null after an error.
Value Outliner::define(Value value) {
  Operation *definition = value.getDefiningOp();
  if (!definition && value.getType().isIntOrIndexOrFloat())
    return pass(value);
  if (isa_and_present<pcf_gpu::TileMapOp>(definition))
    return pass(value);
  if (auto dim = dyn_cast_if_present<ShapedDimOpInterface>(definition))
    if (BlockArgument argument = getArgument(dim.getShapedValue()))
      if (std::optional<int64_t> index =
              getConstantIntValue(dim.getDimension());
          index && *index >= 0 &&
          *index < cast<ShapedType>(argument.getType()).getRank())
        return passSize(argument, *index);

  BlockArgument argument =
      isa<MemRefType>(value.getType()) ? getArgument(value) : nullptr;
  if (Value passed = buffers.lookup(argument))
    return passed;
  // Which dead workspace this one has taken over is nothing to the kernel.
  if (auto view = dyn_cast_if_present<memref::ReinterpretCastOp>(definition);
      view && view.getType().hasStaticShape() &&
      view.getType().getLayout().isIdentity() &&
      view.getSource().getDefiningOp<memref::AllocOp>() &&
      !view.getType().getMemorySpace())
    return pass(value);
  auto alloc = dyn_cast_if_present<memref::AllocOp>(definition);
  if (argument || (alloc && !isInSharedMemory(alloc))) {
    auto type = cast<MemRefType>(value.getType());
    SmallVector<Value> dynamic;
    for (int64_t dim : llvm::seq(type.getRank()))
      if (type.isDynamicDim(dim))
        dynamic.push_back(argument
                              ? passSize(argument, dim)
                              : get(alloc.getDynamicSizes()[dynamic.size()]));
    if (llvm::is_contained(dynamic, nullptr))
      return {};
    if (argument == value)
      alignments.emplace_back(arguments.size(), getAlignment(argument));
    SmallVector<OpFoldResult> shape =
        getMixedValues(type.getShape(), dynamic, device);
    Value buffer = type.getLayout().isIdentity() ? passBuffer(value, shape)
                                                 : passView(value, shape);
    if (buffer.getType() != type)
      buffer = memref::CastOp::create(device, op.getLoc(), type, buffer);
    if (argument)
      buffers[argument] = buffer;
    return buffer;
  }

  if (isa_and_present<memref::AllocOp, memref::AllocaOp>(definition)) {
    if (!llvm::all_of(getBufferUses(value), [&](OpOperand *use) {
          return op->isAncestor(use->getOwner());
        })) {
      definition->emitError("this memory ends with its kernel, but several use "
                            "it; allocate it with scope #pcf.workgroup");
      return {};
    }
  } else if (!definition || isa<TensorType>(value.getType()) ||
             !(isMemoryEffectFree(definition) ||
               isa<memref::LoadOp>(definition))) {
    emitError(value.getLoc(),
              "a kernel cannot get this value; compute it inside the kernel");
    return {};
  }
  if (auto global = dyn_cast<memref::GetGlobalOp>(definition);
      global && !kernels.lookup(global.getName()))
    kernels.insert(hostSymbols.lookup(global.getName())->clone());
  if (!llvm::all_of(getInputs(definition),
                    [&](Value input) { return get(input); }))
    return {};
  device.clone(*definition, mapping);
  return mapping.lookup(value);
}

Value Outliner::get(Value value) {
  if (!mapping.contains(value))
    if (Value defined = define(value))
      mapping.map(value, defined);
  return mapping.lookupOrNull(value);
}

FailureOr<int64_t> Outliner::countThreads(const Target &target) {

  Resources resources = target.getResources();
  bool hasWaves = false;
  std::optional<int64_t> waves;
  WalkResult result = op->walk([&](ParallelOpInterface nested) -> WalkResult {
    ScopeAttrInterface scope = nested.getScope();
    hasWaves |= isa<SubgroupScopeAttr, LaneScopeAttr>(scope);
    if (isa<WorkgroupScopeAttr>(scope) && nested != op)
      return nested->emitOpError(
          "over workgroups must be the outermost op of its kernel");
    std::optional<int64_t> workers = nested.getRequestedWorkers();
    int64_t least = 1,
            most = isa<WorkgroupScopeAttr>(scope) ? kMaxGridWidth : 1;
    if (isa<LaneScopeAttr>(scope))
      least = most = resources.lanes;
    if (isa<SubgroupScopeAttr>(scope)) {
      least = waves.value_or(1);
      most = waves.value_or(resources.maxWaves);
      waves = workers ? workers : waves;
    }
    if (workers && (workers < least || workers > most))
      return nested->emitOpError()
             << "asks for " << *workers
             << " workers, but this kernel can have from " << least << " to "
             << most << " of " << scope << "; change pcf.workers";
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return hasWaves ? waves.value_or(1) * resources.lanes : 1;
}

/// Takes the condition off a loop whose count is `select condition, count, 0`.
/// Null for any other.
static Value takeCondition(ParallelOpInterface op) {
  auto loop = dyn_cast<LoopOp>(*op);
  auto choice = loop && isa<WorkgroupScopeAttr>(loop.getScope())
                    ? loop.getCounts().front().getDefiningOp<arith::SelectOp>()
                    : nullptr;
  if (!choice || !isZeroInteger(choice.getFalseValue()))
    return {};
  loop.getCountsMutable()[0].set(choice.getTrueValue());
  return choice.getCondition();
}

/// The first op on whole buffers that no lane level spreads over the threads.
static void warnOfOneThread(ParallelOpInterface kernel, int64_t threads) {
  auto lanes = LaneScopeAttr::get(kernel.getContext());
  Operation *culprit = threads == 1 ? kernel.getOperation() : nullptr;
  kernel->walk([&](linalg::LinalgOp op) {
    if (!culprit && !getEnclosingOp(op, lanes))
      culprit = op;
  });
  if (culprit)
    emitWarning(culprit->getLoc())
        << "this runs on one thread of its "
        << (threads == 1 ? "workgroup" : "wave or workgroup")
        << ", which is slow; spread it over #pcf.subgroup and #pcf.lane, or "
           "put nothing but linalg in a pcf.loop over workgroups";
}

LogicalResult Outliner::run(StringRef name, const Target &target) {
  Location loc = op.getLoc();
  Value condition = takeCondition(op);
  FailureOr<int64_t> threads = countThreads(target);
  if (failed(threads) || failed(mapTiles(host, op, target)))
    return failure();
  eraseDeadOps(host, op);
  warnOfOneThread(op, *threads);
  host.setInsertionPoint(op);
  auto [width, height] = buildGridSize(host, op);
  if (isZeroInteger(width)) {
    host.eraseOp(op);
    return success();
  }

  kernel =
      gpu::GPUFuncOp::create(device, loc, name, device.getFunctionType({}, {}));
  kernels.insert(kernel);
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                  device.getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef{static_cast<int32_t>(*threads), 1, 1});
  if (auto grid =
          getConstantIntValues(getAsOpFoldResult(ValueRange{width, height}))) {
    constexpr int64_t kMaxGridHeight = 65535;
    if (grid->back() > kMaxGridHeight)
      return op.emitError(
          "the kernel has too many workgroups for one grid; use larger tiles");
    kernel.setKnownGridSize(ArrayRef{static_cast<int32_t>(grid->front()),
                                     static_cast<int32_t>(grid->back()), 1});
  }
  device.setInsertionPointToStart(&kernel.getBody().front());

  if (!llvm::all_of(getInputs(op), [&](Value input) { return get(input); }))
    return failure();
  auto body = cast<ParallelOpInterface>(device.clone(*op, mapping));
  gpu::ReturnOp::create(device, loc);
  kernel.setFunctionType(
      device.getFunctionType(ValueRange(arguments).getTypes(), {}));

  for (auto [argument, bytes] : alignments)
    kernel.setArgAttr(argument, kAlignmentAttr, host.getI64IntegerAttr(bytes));

  Value one = arith::ConstantIndexOp::create(host, loc, 1);
  Value block = arith::ConstantIndexOp::create(host, loc, *threads);
  if (condition)
    width =
        arith::SelectOp::create(host, loc, condition, width,
                                arith::ConstantIndexOp::create(host, loc, 0));
  auto launch = gpu::LaunchFuncOp::create(
      host, loc, kernel, {width, height, one}, {block, one, one},
      /*dynamicSharedMemorySize=*/nullptr, arguments);
  if (target.getResources().hasDependentLaunch)
    launch->setDiscardableAttr(kEarlyAttr, host.getUnitAttr());
  host.eraseOp(op);

  // The start and the end of a kernel are where all of its workers meet.
  body.setSync(false);
  if (auto loop = dyn_cast<LoopOp>(*body);
      loop && isa<WorkgroupScopeAttr>(loop.getScope()))
    mapLoopToGrid(host, loop, target.getChip());
  return success();
}

/// Frees the workspaces, and checks that the kernels have left no work behind.
static LogicalResult finishFunction(RewriterBase &rewriter,
                                    func::FuncOp function) {
  eraseDeadOps(rewriter, function);
  rewriter.setInsertionPoint(function.front().getTerminator());
  for (Operation &op : function.front()) {
    if (auto toBuffer = dyn_cast<bufferization::ToBufferOp>(op)) {
      toBuffer.setReadOnly(true);
    } else if (auto toTensor = dyn_cast<bufferization::ToTensorOp>(op)) {
      toTensor.setRestrict(true);
      toTensor.setWritable(true);
    } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      if (pcf_gpu::getLayout(alloc))
        return alloc.emitError(
            "only shared memory can have a layout; remove it");
      alloc.setAlignment(kBufferAlignment);
      if (llvm::none_of(getBufferUses(alloc), [](OpOperand *use) {
            return isa<bufferization::ToTensorOp>(use->getOwner());
          }))
        memref::DeallocOp::create(rewriter, alloc.getLoc(), alloc);
    } else if (!isMemoryEffectFree(&op) &&
               !isa<cf::AssertOp, gpu::LaunchFuncOp, memref::DeallocOp,
                    memref::LoadOp>(op)) {
      return op.emitError()
             << "'" << op.getName()
             << "' would have to run outside any kernel; give the kernel that "
                "writes this value a tensor of its own";
    }
  }
  return success();
}

/// Replaces each kernel op with its body, and gives the outermost parallel ops
/// with their names.
static FailureOr<SmallVector<std::pair<ParallelOpInterface, std::string>>>
openKernels(RewriterBase &rewriter, func::FuncOp function) {
  SmallVector<std::pair<ParallelOpInterface, std::string>> named;
  KernelNamer namer(function);
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    // PCF that has not been through Form is in no kernel op.
    if (auto bare = dyn_cast<ParallelOpInterface>(op))
      named.emplace_back(bare, namer.takeName());
    auto kernel = dyn_cast<pcf_gpu::KernelOp>(op);
    if (!kernel)
      continue;
    eraseDeadOps(rewriter, kernel);
    for (Operation &member : kernel.getOps()) {
      if (auto parallel = dyn_cast<ParallelOpInterface>(member))
        named.emplace_back(parallel, kernel.getName());
      else if (isa<linalg::LinalgOp, memref::CopyOp, scf::ForallOp>(member))
        return member.emitError()
               << "'" << member.getName() << "' was not fused into kernel "
               << kernel.getName()
               << "; run the Distribute and Fuse stages first. If they have "
                  "run, the compiler is at fault";
    }
    pcf_gpu::inlineKernel(rewriter, kernel);
  }
  return named;
}

static LogicalResult checkBufferized(func::FuncOp function) {
  WalkResult result = function.walk([](ParallelOpInterface op) -> WalkResult {
    if (op->getNumResults() == 0 && op.getRefs().empty())
      return WalkResult::advance();
    return op.emitOpError(
        "still has results; run --pcf-bufferize and --pcf-lower-refs first");
  });
  return failure(result.wasInterrupted());
}

gpu::GPUModuleOp pcf::getKernelModule(ModuleOp module) {
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    if (kernels->hasAttr(kKernelModuleAttr))
      return kernels;
  return {};
}

LogicalResult pcf::outlineKernels(RewriterBase &rewriter, ModuleOp module,
                                  const Target &target) {
  if (getKernelModule(module))
    return emitError(module.getLoc(),
                     "the module's kernels are already outlined");
  SymbolTable hostSymbols(module);
  OpBuilder detached(module.getContext());
  auto kernelModule =
      gpu::GPUModuleOp::create(detached, module.getLoc(), "pcf_kernels");
  hostSymbols.insert(kernelModule);
  kernelModule->setAttr(kKernelModuleAttr, rewriter.getUnitAttr());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  rewriter.getUnitAttr());
  SymbolTable kernels(kernelModule);

  for (func::FuncOp function : getCompiledFunctions(module)) {
    if (failed(checkBufferized(function)))
      return failure();
    auto named = openKernels(rewriter, function);
    if (failed(named))
      return failure();
    reuseWorkspaces(rewriter, function);
    for (BlockArgument argument : function.getArguments())
      if (isa<MemRefType>(argument.getType()) &&
          llvm::any_of(getBufferUses(argument), mayWrite))
        function.setArgAttr(argument.getArgNumber(), kWrittenAttr,
                            rewriter.getUnitAttr());
    for (const auto &[op, name] : *named)
      if (failed(
              Outliner(rewriter, op, hostSymbols, kernels).run(name, target)))
        return failure();
    if (failed(finishFunction(rewriter, function)))
      return failure();
  }

  mergeEqualKernels(kernelModule);

  // The constants now live in the binary.
  DenseSet<StringRef> used;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk(
        [&](memref::GetGlobalOp global) { used.insert(global.getName()); });
  for (auto global : kernelModule.getOps<memref::GlobalOp>())
    if (!used.contains(global.getName()) && global.isPrivate())
      hostSymbols.erase(hostSymbols.lookup(global.getName()));
  return success();
}
