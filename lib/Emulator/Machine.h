#ifndef PCF_EMULATOR_MACHINE_H
#define PCF_EMULATOR_MACHINE_H

#include "Emulator/Emulator.h"
#include "Emulator/Fibers.h"
#include "Emulator/Memory.h"

#include <deque>

namespace mlir::pcf::emulator {

/// An access that a lane is about to make.
struct Request {
  const std::byte *address;
  size_t bytes, alignment;
  Counter counter;
  bool isWrite, isAsync = false, isBulk = false, isAtomic = false;
};

/// An mbarrier.
struct MBarrier {
  uint32_t arrivals, missing, phase = 0;
  /// What those who have arrived know: in this phase, and up to its start.
  Clock current, ended;
};

/// Runs workgroups one after another, and each wave until it meets a barrier.
class Machine {
public:
  Machine(std::string target, bool countConflicts)
      : target(std::move(target)), lanes(isNvidia() ? 32 : 64),
        countConflicts(countConflicts) {}

  Site &addSite(Site site);
  void addBuffer(Buffer buffer);
  /// What compiled code calls at each site.
  static void enter(const Site *site, Frame *frame);

  void beginLaunch(int threadCount);
  /// Describes the first fault, if there is one.
  std::optional<std::string> runWorkgroup(std::array<int64_t, 3> id,
                                          const std::function<void()> &kernel);

  /// Checks and records an access. It counts as the thread's latest on its
  /// counter.
  bool check(const Site &site, const Thread &thread, const Request &request);
  /// Checks an atomic update of a word, and lets the thread meet the releases
  /// of those that updated it before.
  void updateAtomically(const Site &site, Thread &thread,
                        const std::byte *word);
  /// Records a fault of a thread. The workgroup stops when it has left the
  /// site.
  void fail(const Site &site, const Thread &thread, const llvm::Twine &what);
  Counters getCounters() const;

  bool isNvidia() const { return target.starts_with("sm_"); }

  const std::string target;
  const size_t lanes;
  std::array<int64_t, 3> workgroupId{};
  int64_t matrixFlops = 0;

  /// PTX names shared memory by the low bits of its addresses.
  static constexpr uint32_t kSharedWindow = 1 << 18;
  std::byte *sharedMemory = nullptr;
  std::byte *getShared(uint32_t address) const {
    return sharedMemory + address % kSharedWindow;
  }
  std::map<const std::byte *, MBarrier> phaseBarriers;
  /// By wave.
  std::vector<Clock> clocks;
  bool hasClocks = true;
  std::span<const Thread> getThreads() const { return threads; }

private:
  Buffer *findBuffer(const std::byte *address);
  std::string describe(const Hazard &hazard, const Buffer &buffer,
                       const Request &request) const;
  std::string describeThread(size_t id) const;
  /// Says whether the wave has got any further.
  bool runWave(std::span<Thread> wave);
  void passBarrier();
  void flushBankAccesses();

  struct BankAccess {
    bool isWrite;
    size_t bytes;
    std::array<int64_t, kMaxLanes> addresses;
  };

  bool countConflicts;
  std::deque<Site> sites;
  /// By their start.
  std::map<const std::byte *, Buffer> buffers;
  /// For each word that an atomic of this launch has updated, the releases
  /// before that.
  std::unordered_map<const std::byte *, std::vector<Release>> releases;
  std::vector<Thread> threads;
  std::deque<Fiber> fibers;
  Thread *current = nullptr;
  uint32_t workgroup = 0, firstWorkgroupOfLaunch = 1;
  std::optional<std::string> fault;
  /// For each site, the wave's visits since its lanes last met.
  std::map<uint32_t, std::vector<BankAccess>> bankAccesses;
  int64_t bankConflicts = 0;
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_MACHINE_H
