// The state of one emulated lane. What emulates a kernel shares no code or
// tables with the compiler, or one mistake would cancel itself.

#ifndef PCF_EMULATOR_THREAD_H
#define PCF_EMULATOR_THREAD_H

#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace mlir::pcf::emulator {

constexpr int kMaxLanes = 64;
constexpr int kMaxWaves = 16;

class Machine;
struct Site;
struct Thread;

/// Where compiled code leaves the operands of a site, and finds its result.
struct Frame {
  static constexpr size_t kSlotBytes = 128, kSlots = 12;

  std::byte *result() { return slots[0].data(); }
  std::byte *operand(size_t index) { return slots[index + 1].data(); }
  template <typename T>
  T get(size_t index) {
    T value;
    std::memcpy(static_cast<void *>(&value), operand(index), sizeof(T));
    return value;
  }
  template <typename T>
  void setResult(T value) {
    std::memcpy(result(), static_cast<const void *>(&value), sizeof value);
  }

  std::array<std::array<std::byte, kSlotBytes>, kSlots> slots;
};

/// A place in a kernel at which the machine takes over.
struct Site {
  /// One of these is set, unless the site is the workgroup's barrier. The
  /// second gets all lanes of a wave, of which the inactive ones are null.
  void (*perLane)(Machine &, const Site &, Thread &, Frame &) = nullptr;
  void (*perWave)(Machine &, const Site &, std::span<Thread *>) = nullptr;
  /// If set, a wave stays before `perWave` until this holds.
  bool (*isReady)(Machine &, Frame &) = nullptr;
  Machine *machine = nullptr;
  uint32_t index = 0;
  std::string name, location;
  /// Of a trap; or the text of inline PTX.
  std::string message;
  /// Of the value that is moved, and what its address claims.
  size_t bytes = 0, alignment = 1;
  /// The operands that are constant zeros.
  std::bitset<Frame::kSlots> zeros;
};

/// Each of the hardware's two counters completes its accesses in order.
/// NVIDIA's chips count only asynchronous copies as global.
enum Counter : uint8_t { SharedCounter, GlobalCounter };

/// How many of a thread's accesses on one counter have come how far.
struct Progress {
  uint32_t issued = 0, completed = 0;
  /// As of the last barrier of the wave.
  uint32_t issuedInWave = 0, completedInWave = 0;
  /// As of the last barrier of the workgroup.
  uint32_t published = 0;

  /// Completes all but the newest `inFlight`.
  void complete(uint32_t inFlight) {
    if (issued > completed + inFlight)
      completed = issued - inFlight;
  }
};

/// A thread of some workgroup, and how many of its accesses on each counter a
/// fence for the device has covered.
struct Release {
  uint32_t workgroup, thread;
  std::array<uint32_t, 2> issued;
};

struct Thread {
  int id = 0, lanes = 0;
  std::array<Progress, 2> progress;
  /// How many copies it had issued at the end of each group of them.
  std::vector<uint32_t> groups;
  /// Its own accesses as of its last release.
  std::array<uint32_t, 2> released{};
  /// The releases of others that its atomics have seen, and those of them that
  /// it has since acquired.
  std::vector<Release> observed, acquired;
  /// Where it waits for the rest of its wave, if it does.
  const Site *site = nullptr;
  Frame *frame = nullptr;
  bool isDone = false;
  /// Whether `wgmma` may have its registers.
  bool hasWgmmaFence = false;

  /// Completes all groups but the newest `pending`.
  void awaitGroups(size_t pending) {
    Progress &copies = progress[GlobalCounter];
    if (pending < groups.size())
      copies.complete(copies.issued - groups[groups.size() - 1 - pending]);
  }
  int getWave() const { return id / lanes; }
  int getLane() const { return id % lanes; }
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_THREAD_H
