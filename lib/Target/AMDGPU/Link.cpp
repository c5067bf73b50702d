#include "Target/AMDGPU/AMDGPU.h"

#include "lld/Common/Driver.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fcntl.h>
#include <future>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::pcf;

static std::string getPath(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

FailureOr<SmallVector<char, 0>> amd::link(ArrayRef<StringRef> objects,
                                          Location loc) {
  std::vector<llvm::NewArchiveMember> members;
  for (StringRef object : objects)
    members.emplace_back(llvm::MemoryBufferRef(object, "kernel"));
  std::unique_ptr<llvm::MemoryBuffer> archive = llvm::cantFail(
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                 llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false));

  // lld takes only paths. A file in memory and a pipe are gone with the
  // process, however that ends.
  int input = memfd_create("pcf", MFD_CLOEXEC);
  llvm::raw_fd_ostream file(input, /*shouldClose=*/true);
  std::array<int, 2> output;
  if (input < 0 || pipe2(output.data(), O_CLOEXEC) != 0)
    return emitError(loc) << "cannot open files for the linker; allow more";
  (file << archive->getBuffer()).flush();
  // A file that was cut short fails to link.
  file.clear_error();
  SmallVector<char, 0> linked;
  std::future<llvm::Error> reading = std::async(std::launch::async, [&] {
    return llvm::sys::fs::readNativeFileToEOF(output[0], linked);
  });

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
  lld::Result result =
      lld::lldMain({"ld.lld", "-shared", "--threads=1", "--whole-archive",
                    getPath(input).c_str(), "-o", getPath(output[1]).c_str()},
                   stream, stream, {{lld::Gnu, &lld::elf::link}});
  close(output[1]);
  bool isCutShort = errorToBool(reading.get());
  close(output[0]);
  if (result.retCode || isCutShort)
    return emitError(loc) << "linking failed: " << messages;
  return linked;
}
