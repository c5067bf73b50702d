#ifndef PCF_EMULATOR_FIBERS_H
#define PCF_EMULATOR_FIBERS_H

#include "llvm/Support/Memory.h"

#include <boost/context/detail/fcontext.hpp>

#include <functional>

namespace mlir::pcf::emulator {

/// A stack that a function can be left on and returned to. Unlike Boost's own
/// fiber it can be abandoned without unwinding, which compiled kernels cannot
/// do.
class Fiber {
public:
  Fiber();
  ~Fiber();
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;

  /// Forgets what was running. The next `resume` calls `body`, which must
  /// outlive that run.
  void reset(const std::function<void()> &body);
  void resume();
  /// Goes back to `resume`'s caller, from inside the body.
  void suspend();

private:
  static void enter(boost::context::detail::transfer_t from);

  llvm::sys::MemoryBlock stack;
  boost::context::detail::fcontext_t inside = nullptr, outside = nullptr;
  const std::function<void()> *body = nullptr;
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_FIBERS_H
