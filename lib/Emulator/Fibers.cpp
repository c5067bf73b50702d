#include "Emulator/Fibers.h"

#include "llvm/Support/Compiler.h"
#include "llvm/Support/ErrorHandling.h"

using namespace mlir::pcf::emulator;
namespace context = boost::context::detail;
using llvm::sys::Memory;

/// Unoptimized kernels keep every value on the stack. Untouched pages are free.
constexpr size_t kStackBytes = size_t{4} << 20;

Fiber::Fiber() {
  std::error_code error;
  stack = Memory::allocateMappedMemory(
      kStackBytes, nullptr, Memory::MF_READ | Memory::MF_WRITE, error);
  if (error)
    llvm::report_bad_alloc_error("no memory for a lane's stack");
}

Fiber::~Fiber() {
  if (Memory::releaseMappedMemory(stack))
    llvm::report_fatal_error("cannot release a lane's stack");
}

void Fiber::enter(context::transfer_t from) {
  auto *fiber = static_cast<Fiber *>(from.data);
  fiber->outside = from.fctx;
  (*fiber->body)();
  fiber->suspend();
}

void Fiber::reset(const std::function<void()> &function) {
  body = &function;
  // Frames that were abandoned have left their red zones behind.
  __asan_unpoison_memory_region(stack.base(), kStackBytes);
  inside = context::make_fcontext(
      static_cast<char *>(stack.base()) + kStackBytes, kStackBytes, enter);
}

void Fiber::resume() { inside = context::jump_fcontext(inside, this).fctx; }

void Fiber::suspend() {
  outside = context::jump_fcontext(outside, nullptr).fctx;
}
