// An opt tool of another compiler: it has a scope of its own, and links only
// the pcf dialect and its transforms.

#include "pcf/Dialect/PCF/IR/PCF.h"
#include "pcf/Dialect/PCF/Transforms/Passes.h"
#include "pcf/Dialect/PCF/Transforms/Transforms.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

namespace {
/// Threads that a runtime library numbers and synchronizes.
struct TeamAttr : Attribute::AttrBase<TeamAttr, Attribute, AttributeStorage,
                                      pcf::ScopeAttrInterface::Trait> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TeamAttr)
  using Base::Base;
  static constexpr StringLiteral name = "host.team"; // NOLINT: MLIR's name

  OpFoldResult buildWorkerId(OpBuilder &builder, Location loc) const {
    return func::CallOp::create(builder, loc, "team_rank",
                                builder.getIndexType())
        .getResult(0);
  }
  OpFoldResult buildWorkerCount(OpBuilder &builder, Location loc) const {
    return func::CallOp::create(builder, loc, "team_size",
                                builder.getIndexType())
        .getResult(0);
  }
  LogicalResult buildBarrier(OpBuilder &builder, Location loc) const {
    func::CallOp::create(builder, loc, "team_barrier", TypeRange());
    return success();
  }
  Value buildAlloc(OpBuilder &builder, Location loc, ShapedType type,
                   ValueRange sizes, DictionaryAttr) const {
    constexpr unsigned kTeamMemory = 7;
    return memref::AllocOp::create(builder, loc,
                                   MemRefType::get(type.getShape(),
                                                   type.getElementType(),
                                                   AffineMap(), kTeamMemory),
                                   sizes);
  }
};

struct HostDialect final : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HostDialect)

  explicit HostDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<HostDialect>()) {
    addAttributes<TeamAttr>();
  }
  static StringRef getDialectNamespace() { return "host"; }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return parser.parseKeyword("team") ? Attribute()
                                       : TeamAttr::get(getContext());
  }
  void printAttribute(Attribute, DialectAsmPrinter &printer) const override {
    printer << "team";
  }
};
} // namespace

int main(int argc, char **argv) {
  pcf::registerPCFTransformsPasses();
  DialectRegistry registry;
  registerAllDialects(registry);
  registry.insert<pcf::PCFDialect, HostDialect>();
  pcf::registerBufferizationModels(registry);
  return asMainReturnCode(
      MlirOptMain(argc, argv, "A host compiler's opt tool\n", registry));
}
