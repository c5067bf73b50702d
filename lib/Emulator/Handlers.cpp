#include "Emulator/Handlers.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;

Thread &emulator::getFirstActive(std::span<Thread *> lanes) {
  return **llvm::find_if(lanes, [](Thread *lane) { return lane != nullptr; });
}

void emulator::meetInWave(Machine &, const Site &, std::span<Thread *> lanes) {
  for (Thread *thread : lanes)
    for (Progress &progress :
         thread ? thread->progress : std::span<Progress>()) {
      progress.issuedInWave = progress.issued;
      progress.completedInWave = progress.completed;
    }
}

void emulator::getThreadId(Machine &, const Site &, Thread &thread,
                           Frame &frame) {
  frame.setResult(thread.id);
}

void emulator::exchange(std::span<Thread *> lanes, size_t operand,
                        function_ref<int(int)> getSource) {
  for (Thread *thread : lanes)
    if (thread) {
      Thread *source = lanes[getSource(thread->getLane())];
      thread->frame->setResult(source ? source->frame->get<uint32_t>(operand)
                                      : 0);
    }
}

void emulator::addByteProducts(Machine &, const Site &, Thread &,
                               Frame &frame) {
  auto sum = frame.get<uint32_t>(2);
  for (auto [a, b] : llvm::zip_equal(frame.get<std::array<int8_t, 4>>(0),
                                     frame.get<std::array<int8_t, 4>>(1)))
    sum += a * b;
  frame.setResult(sum);
}

bool emulator::bind(Site &site, Handlers<decltype(Site::perLane)> perLane,
                    Handlers<decltype(Site::perWave)> perWave) {
  for (auto [name, handler] : perLane)
    if (name == site.name)
      site.perLane = handler;
  for (auto [name, handler] : perWave)
    if (name == site.name)
      site.perWave = handler;
  return site.perLane || site.perWave;
}

/// Only checks: the compiled code then makes the access itself.
template <Counter Kind, bool IsWrite>
static void checkAccess(Machine &machine, const Site &site, Thread &thread,
                        Frame &frame) {
  ++thread.progress[Kind].issued;
  machine.check(
      site, thread,
      {frame.get<std::byte *>(0), site.bytes, site.alignment, Kind, IsWrite});
}

static void checkPrivate(Machine &machine, const Site &site, Thread &thread,
                         Frame &frame) {
  auto offset = frame.get<uint64_t>(0) - frame.get<uint64_t>(1),
       size = frame.get<uint64_t>(2);
  if (offset > size || offset + site.bytes > size)
    machine.fail(site, thread,
                 "accesses offset " + Twine(static_cast<int64_t>(offset)) +
                     " of private memory, out of bounds: it has " +
                     Twine(size) + " bytes");
}

static void releaseToDevice(Machine &, const Site &, Thread &thread, Frame &) {
  for (auto [released, progress] :
       llvm::zip_equal(thread.released, thread.progress))
    released = progress.issued;
}

static void acquireFromDevice(Machine &, const Site &, Thread &thread,
                              Frame &) {
  llvm::append_range(thread.acquired, std::exchange(thread.observed, {}));
}

static void update(Machine &machine, const Site &site, Thread &thread,
                   Frame &frame) {
  machine.updateAtomically(site, thread, frame.get<std::byte *>(0));
}

static void trap(Machine &machine, const Site &site, Thread &thread, Frame &) {
  machine.fail(site, thread, "fails an assertion: " + site.message);
}

bool emulator::bindAccess(Site &site) {
  return bind(site, {{"load.global", checkAccess<GlobalCounter, false>},
                     {"store.global", checkAccess<GlobalCounter, true>},
                     {"load.shared", checkAccess<SharedCounter, false>},
                     {"store.shared", checkAccess<SharedCounter, true>},
                     {"update", update},
                     {"release.device", releaseToDevice},
                     {"acquire.device", acquireFromDevice},
                     {"private", checkPrivate},
                     {"trap", trap}});
}
