// MLIR's library is not instrumented, so it does not unpoison the memory that
// the allocators in its headers poison. And LLVM may give a thread a signal
// stack from malloc, which the sanitizer would try to unmap as its own.

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer looks for this.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:use_sigaltstack=0";
}
