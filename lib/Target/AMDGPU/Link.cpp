#include "Target/AMDGPU/AMDGPU.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SaveAndRestore.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::pcf;

FailureOr<SmallVector<char, 0>> amd::link(StringRef object, Location loc) {
  // lld reads and writes only files.
  SmallString<128> input, output;
  int descriptor = -1;
  std::error_code error =
      llvm::sys::fs::createTemporaryFile("pcf", "o", descriptor, input);
  llvm::FileRemover removeInput(input);
  if (!error) {
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
    stream << object;
    stream.close();
    error = stream.error()
                ? stream.error()
                : llvm::sys::fs::createTemporaryFile("pcf", "hsaco", output);
    stream.clear_error();
  }
  llvm::FileRemover removeOutput(output);
  if (error)
    return emitError(loc) << "cannot write a temporary file for the linker: "
                          << error.message() << "; set TMPDIR";

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex lldIsNotReentrant;
  std::scoped_lock lock(lldIsNotReentrant);
  // lld resets every command-line option of the process, so it must see none.
  llvm::cl::SubCommand &options = llvm::cl::SubCommand::getTopLevel();
  llvm::SaveAndRestore hideNamed(options.OptionsMap,
                                 decltype(options.OptionsMap)());
  llvm::SaveAndRestore hidePositional(options.PositionalOpts,
                                      decltype(options.PositionalOpts)());
  lld::Result result = lld::lldMain(
      {"ld.lld", "-shared", "--threads=1", input.c_str(), "-o", output.c_str()},
      stream, stream, {{lld::Gnu, &lld::elf::link}});
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (result.retCode || !linked)
    return emitError(loc) << "linking failed: " << messages;
  return SmallVector<char, 0>((*linked)->getBufferStart(),
                              (*linked)->getBufferEnd());
}
