// What the machine does at each kind of site.

#ifndef PCF_EMULATOR_HANDLERS_H
#define PCF_EMULATOR_HANDLERS_H

#include "Emulator/Machine.h"

#include <cmath>

namespace mlir::pcf::emulator {

/// Each sets the handler of a site by its name, and says whether it knows that.
bool bindAccess(Site &site);
bool bindAmdIntrinsic(Site &site);
bool bindNvidiaIntrinsic(Site &site);
bool bindInlinePtx(Site &site);

constexpr llvm::StringLiteral kNvidiaBarrier = "barrier.cta.sync.aligned.all";

void runMfma(Machine &machine, const Site &site, std::span<Thread *> lanes);
void runMma(Machine &machine, const Site &site, std::span<Thread *> lanes);
void runWgmma(Machine &machine, const Site &site, std::span<Thread *> lanes);

/// What a kernel gets for a tile map.
struct MappedView {
  const runtime::TileView &view;
  std::byte *buffer;
};
/// Where TMA and `wgmma` keep a byte of shared memory that is in such a line.
inline uint32_t swizzleLine(uint32_t address, uint32_t lineBytes) {
  return address ^ address / 128 % (lineBytes / 16) * 16;
}
/// The lanes that stand for a wave's TMA and for its `wgmma`. Each has a
/// counter and groups of its own that way.
constexpr size_t kCopyingLane = 0, kMultiplyingLane = 1;

// What both vendors have.

void getThreadId(Machine &, const Site &, Thread &thread, Frame &frame);
template <size_t Axis>
void getWorkgroupId(Machine &machine, const Site &, Thread &, Frame &frame) {
  frame.setResult(machine.workgroupId[Axis]);
}
/// The hardware's approximations take and give no subnormals.
template <double (*Function)(double)>
void estimate(Machine &, const Site &, Thread &, Frame &frame) {
  auto flush = [](float x) {
    return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
  };
  frame.setResult(
      flush(static_cast<float>(Function(flush(frame.get<float>(0))))));
}
inline double reciprocal(double x) { return 1 / x; }
inline double reciprocalRoot(double x) { return 1 / std::sqrt(x); }
void addByteProducts(Machine &, const Site &, Thread &, Frame &frame);
void meetInWave(Machine &, const Site &, std::span<Thread *> lanes);

Thread &getFirstActive(std::span<Thread *> lanes);
/// Gives each lane the operand of the lane that `getSource` names for it.
void exchange(std::span<Thread *> lanes, size_t operand,
              function_ref<int(int)> getSource);

template <typename Handler>
using Handlers = std::initializer_list<std::pair<StringRef, Handler>>;
bool bind(Site &site, Handlers<decltype(Site::perLane)> perLane,
          Handlers<decltype(Site::perWave)> perWave = {});

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_HANDLERS_H
