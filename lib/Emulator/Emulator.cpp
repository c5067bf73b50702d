#include "Emulator/Emulator.h"

#include "Analysis/Functions.h"
#include "Emulator/Handlers.h"
#include "Emulator/HostCode.h"
#include "Emulator/Instrument.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::Error;
using runtime::Role;

/// LLVM IR has no place for the message of a trap but the name of a function.
static void callTraps(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk([&](LLVM::Trap trap) {
    auto message = trap->getAttrOfType<StringAttr>(kMessageAttr);
    std::string name =
        kTrapPrefix.str() + llvm::toHex(message ? message.getValue() : "");
    OpBuilder builder(trap.getContext());
    auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!callee) {
      callee = LLVM::LLVMFuncOp::create(
          builder, trap.getLoc(), name,
          LLVM::LLVMFunctionType::get(
              LLVM::LLVMVoidType::get(trap.getContext()), {}));
      symbols.insert(callee, module.begin());
    }
    builder.setInsertionPoint(trap);
    LLVM::CallOp::create(builder, trap.getLoc(), callee, ValueRange());
    trap.erase();
  });
}

/// Those that have a workgroup.
static SmallVector<size_t> listLaunches(const runtime::Call &call) {
  return llvm::filter_to_vector(
      llvm::seq(call.grids.size()),
      [&](size_t index) { return call.isLaunched(index); });
}

/// With line tables, so that a fault can name its place.
static std::unique_ptr<llvm::Module> translate(gpu::GPUModuleOp kernels,
                                               const runtime::Call &call,
                                               llvm::LLVMContext &context) {
  OwningOpRef<ModuleOp> copy = ModuleOp::create(kernels.getLoc());
  llvm::StringSet<> launched;
  for (size_t index : listLaunches(call))
    launched.insert(call.function->launches[index].kernel);
  for (Operation &op : kernels.getOps())
    if (auto code = dyn_cast<LLVM::LLVMFuncOp>(op);
        !code || code.isExternal() || launched.contains(code.getName()))
      copy->push_back(op.clone());
  callTraps(*copy);
  PassManager passes(kernels.getContext());
  passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass());
  return succeeded(passes.run(*copy)) ? translateModuleToLLVMIR(*copy, context)
                                      : nullptr;
}

/// Moves the module's globals to memory that the machine watches.
static std::optional<Error> placeGlobals(llvm::Module &module,
                                         const runtime::Function &function,
                                         Machine &machine,
                                         std::vector<runtime::Array> &storage,
                                         llvm::StringMap<std::byte *> &shared) {
  for (llvm::GlobalVariable &global :
       llvm::make_early_inc_range(module.globals())) {
    auto bytes = static_cast<int64_t>(
        module.getDataLayout().getTypeAllocSize(global.getValueType()));
    for (const runtime::Launch &launch : function.launches)
      if (global.getName() == launch.kernel + "$shared")
        bytes = launch.dynamicSharedBytes;
    auto array = runtime::Array::allocate(
        *runtime::ElementType::find("i8"),
        {bytes + (global.isConstant() ? 0 : Machine::kSharedWindow)});
    if (!array)
      return array.error();
    std::byte *first = array->at(0);
    if (!global.isConstant()) {
      first +=
          llvm::offsetToAlignedAddr(first, llvm::Align(Machine::kSharedWindow));
      shared[global.getName().drop_back(strlen("$shared"))] = first;
    }
    if (auto *data = dyn_cast_if_present<llvm::ConstantDataSequential>(
            global.hasInitializer() ? global.getInitializer() : nullptr))
      llvm::copy(data->getRawDataValues(),
                 reinterpret_cast<char *>(array->at(0)));
    machine.addBuffer({global.isConstant() ? "a constant" : "LDS",
                       global.isConstant() ? Buffer::ReadOnly : Buffer::Shared,
                       std::span(first, bytes), 1});
    llvm::Constant *address =
        llvm::ConstantInt::get(llvm::Type::getInt64Ty(module.getContext()),
                               reinterpret_cast<uintptr_t>(first));
    global.replaceAllUsesWith(
        llvm::ConstantExpr::getIntToPtr(address, global.getType()));
    global.eraseFromParent();
    storage.push_back(std::move(*array));
  }
  return std::nullopt;
}

static std::optional<Error> launch(Machine &machine,
                                   void (*kernel)(const void **),
                                   const runtime::Call &call, size_t index,
                                   const RunOptions &options) {
  const runtime::Launch &launch = call.function->launches[index];
  std::deque<const void *> buffers;
  std::deque<MappedView> views;
  std::vector<const void *> arguments;
  for (const std::string &name : launch.arguments) {
    if (call.symbols.contains(name)) {
      arguments.push_back(&call.symbols.at(name));
      continue;
    }
    if (auto view = call.views.find(name); view != call.views.end()) {
      views.push_back(
          {view->second, call.getMemory(view->second.value).data()});
      arguments.push_back(
          static_cast<const void *>(&buffers.emplace_back(&views.back())));
      continue;
    }
    size_t value = call.find(name);
    const void *data = call.getMemory(value).data();
    arguments.push_back(
        call.function->values[value].role == Role::Scalar
            ? data
            : static_cast<const void *>(&buffers.emplace_back(data)));
  }

  std::function<void()> body = [&] { kernel(arguments.data()); };
  auto [width, height, depth] = call.grids[index];
  int64_t count = width * height * depth;
  machine.beginLaunch(static_cast<int>(launch.block[0]));
  // No kernel may count on an order. This one is the same in each run, and
  // takes no memory: a stride without a factor in common visits all.
  constexpr double kGoldenSection = 0.618;
  auto stride =
      static_cast<int64_t>(kGoldenSection * static_cast<double>(count)) + 1;
  while (std::gcd(stride, count) != 1)
    ++stride;
  for (int64_t done = 0, id = 0; done < count;
       ++done, id = (id + stride) % count) {
    if (done == options.onlyEnds)
      done = std::max(done, count - done);
    if (options.onlyEnds)
      id = done;
    if (options.onProgress)
      options.onProgress(launch.kernel, done, count);
    if (auto fault = machine.runWorkgroup(
            {id % width, id / width % height, id / width / height}, body))
      return Error{llvm::formatv("{0} (in workgroup {1} of {2})", *fault, id,
                                 launch.kernel)};
  }
  return std::nullopt;
}

runtime::Result<Counters> mlir::pcf::emulator::run(gpu::GPUModuleOp module,
                                                   const runtime::Call &call,
                                                   const RunOptions &options) {
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code = translate(module, call, *context);
  if (!code)
    return Error{"cannot translate the kernels to LLVM IR"};
  Attribute target = module.getTargetsAttr()[0];
  auto nvidia = dyn_cast<NVVM::NVVMTargetAttr>(target);
  Machine machine((nvidia ? nvidia.getChip().rtrim('a')
                          : cast<ROCDL::ROCDLTargetAttr>(target).getChip())
                      .str(),
                  options.countConflicts);
  std::vector<runtime::Array> globals;
  llvm::StringMap<std::byte *> shared;
  if (std::optional<Error> error = instrument(*code, machine))
    return *error;
  if (std::optional<Error> error =
          placeGlobals(*code, *call.function, machine, globals, shared))
    return *error;
  for (size_t index : listLaunches(call)) {
    const std::string &kernel = call.function->launches[index].kernel;
    addPackedEntry(*code->getFunction(kernel), kernel + ".entry");
  }
  auto jit = compileForHost({std::move(code), std::move(context)},
                            llvm::CodeGenOptLevel::None);
  if (!jit)
    return jit.error();

  for (auto [index, value] : llvm::enumerate(call.function->values)) {
    // All ones is a NaN in most formats, so what is never written shows.
    if (index >= call.function->countArguments() && !options.onlyEnds)
      std::ranges::fill(call.getMemory(index), std::byte{0xFF});
    if (value.isZeroed)
      std::ranges::fill(call.getMemory(index), std::byte{0});
    Buffer buffer(value.name,
                  value.role == Role::Input ? Buffer::ReadOnly : Buffer::Global,
                  call.getMemory(index), value.type->bytes);
    buffer.alignment = value.alignment;
    if (value.role != Role::Scalar)
      machine.addBuffer(std::move(buffer));
  }
  for (size_t index : listLaunches(call)) {
    const runtime::Launch &entry = call.function->launches[index];
    llvm::Expected<llvm::orc::ExecutorAddr> kernel =
        (*jit)->lookup(entry.kernel + ".entry");
    if (!kernel)
      return Error{toString(kernel.takeError())};
    machine.sharedMemory = shared.lookup(entry.kernel);
    if (std::optional<Error> error =
            launch(machine, kernel->toPtr<void(const void **)>(), call, index,
                   options))
      return *error;
  }
  if (std::optional<Error> error = call.collect())
    return *error;
  Counters counters = machine.getCounters();
  for (auto *bytes : {&counters.bytesRead, &counters.bytesWritten})
    std::erase_if(*bytes, [&](const auto &entry) {
      return std::ranges::count(call.function->values, entry.first,
                                &runtime::Value::name) == 0;
    });
  return counters;
}
