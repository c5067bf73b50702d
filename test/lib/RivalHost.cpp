// A host whose own dialect has the name of ours, in text and in C++. It
// compiles standard input through the C API.

#include "pcf-c/Compile.h"

#include "mlir/IR/Dialect.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::pcf {
class PCFDialect final : public Dialect {
public:
  explicit PCFDialect(MLIRContext *context);
  static StringRef getDialectNamespace() { return "pcf"; }
};
} // namespace mlir::pcf

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::pcf::PCFDialect)
MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::pcf::PCFDialect)

mlir::pcf::PCFDialect::PCFDialect(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<PCFDialect>()) {
  llvm::outs() << "the host's dialect\n";
}

int main() {
  mlir::MLIRContext context;
  context.loadDialect<mlir::pcf::PCFDialect>();
  auto source = llvm::MemoryBuffer::getSTDIN();
  const char *option = "emit=pcf";
  PcfCompilation *compiled = pcfCompile((*source)->getBufferStart(),
                                        (*source)->getBufferSize(), &option, 1);
  llvm::outs() << pcfGetDiagnostics(compiled).data << pcfGetCode(compiled).data;
  pcfFreeCompilation(compiled);
}
