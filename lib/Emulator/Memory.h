#ifndef PCF_EMULATOR_MEMORY_H
#define PCF_EMULATOR_MEMORY_H

#include "Emulator/Thread.h"

#include <optional>
#include <unordered_map>
#include <vector>

namespace mlir::pcf::emulator {

/// Who touched an element, and when.
struct Touch {
  /// The workgroup, counted from one over all launches. Zero for nobody.
  uint32_t workgroup = 0;
  /// Its place among the thread's accesses on its counter.
  uint32_t sequence = 0;
  uint32_t site : 17 = 0, thread : 10 = 0, counter : 1 = 0;
  /// A write that lands at some time before it is waited for.
  uint32_t isAsync : 1 = 0;
  /// A read that has taken the place of another thread's, which may be racing.
  uint32_t hidesOthers : 1 = 0;
  /// Made by a unit that works on whole tiles, and not by a lane.
  uint32_t isBulk : 1 = 0;
  /// A write that does not race with others of its kind.
  uint32_t isAtomic : 1 = 0;
};

/// What a wave knows of other threads through mbarriers: how many of their
/// accesses on each counter are over, and how many a proxy fence has covered.
struct Clock {
  using Counts = std::vector<std::array<uint32_t, 2>>;
  Counts seen, fenced;

  void reset(size_t threads) { seen = fenced = Counts(threads); }
  void merge(const Clock &other);
  static void merge(Counts &into, const Counts &from);
};

/// The threads as an access finds them.
struct Moment {
  std::span<const Thread> threads;
  uint32_t workgroup, firstWorkgroupOfLaunch;
  /// Of the wave that makes the access.
  const Clock &clock;

  /// Whether `earlier` is sure to be over when `thread` makes its next access.
  bool isOrdered(Touch earlier, const Thread &thread) const;
};

struct Hazard {
  enum Kind : uint8_t {
    Unwritten,
    NotWaitedFor,
    AfterWrite,
    AfterRead,
    NotFenced
  } kind;
  size_t offset;
  Touch earlier;
};

/// A buffer that kernels may access, and the history of each of its elements.
class Buffer {
public:
  enum Kind : uint8_t { ReadOnly, Global, Shared };

  Buffer(std::string name, Kind kind, std::span<std::byte> bytes,
         size_t elementBytes)
      : name(std::move(name)), kind(kind), bytes(bytes),
        elementBytes(elementBytes), readers(kind == Shared ? kMaxWaves : 1) {}

  /// Records an access, unless it may overtake an earlier one.
  std::optional<Hazard> touch(const Moment &now, Touch access, size_t offset,
                              size_t size, bool isWrite);

  std::string name;
  Kind kind;
  std::span<std::byte> bytes;
  size_t elementBytes;
  /// What its start is promised to be aligned to.
  size_t alignment = SIZE_MAX;
  int64_t bytesRead = 0, bytesWritten = 0;

private:
  size_t readers;
  /// For each element its writer and then its readers, kept by pages so that a
  /// huge buffer costs only what is touched.
  std::unordered_map<size_t, std::vector<Touch>> pages;
};

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_MEMORY_H
