#include "Emulator/Machine.h"
#include "Emulator/BankConflicts.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf::emulator;

Site &Machine::addSite(Site site) {
  site.machine = this;
  site.index = sites.size();
  return sites.emplace_back(std::move(site));
}

void Machine::addBuffer(Buffer buffer) {
  buffers.emplace(buffer.bytes.data(), std::move(buffer));
}

Counters Machine::getCounters() const {
  Counters counters{matrixFlops, bankConflicts};
  for (const auto &[start, buffer] : buffers) {
    counters.bytesRead[buffer.name] = buffer.bytesRead;
    counters.bytesWritten[buffer.name] = buffer.bytesWritten;
  }
  return counters;
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

std::string Machine::describeThread(size_t id) const {
  return llvm::formatv("wave {0} (lane {1})", id / lanes, id % lanes);
}

void Machine::fail(const Site &site, const Thread &thread, const Twine &what) {
  if (!fault)
    fault =
        (site.location + ": " + describeThread(thread.id) + " " + what).str();
}

/// The buffer that `address` is in, or else the nearest.
Buffer *Machine::findBuffer(const std::byte *address) {
  auto after = buffers.upper_bound(address);
  if (after == buffers.begin())
    return after == buffers.end() ? nullptr : &after->second;
  Buffer &before = std::prev(after)->second;
  bool isAfterNearer =
      after != buffers.end() &&
      after->first - address < address - std::to_address(before.bytes.end());
  return isAfterNearer ? &after->second : &before;
}

std::string Machine::describe(const Hazard &hazard, const Buffer &buffer,
                              const Request &request) const {
  std::string access = llvm::formatv("{0} {1} at address {2:x}",
                                     request.isWrite ? "writes" : "reads",
                                     buffer.name, hazard.offset);
  if (hazard.kind == Hazard::Unwritten)
    return access + ", a read of unwritten LDS: no wave has written there yet, "
                    "so a write or a barrier is missing";
  std::string other = describeThread(hazard.earlier.thread);
  if (hazard.earlier.hidesOthers)
    other += " among others";
  if (hazard.earlier.workgroup != workgroup)
    other += " of another workgroup";
  const std::string &place = sites[hazard.earlier.site].location;
  if (hazard.kind == Hazard::NotFenced)
    return llvm::formatv(
        "{0}, which {1} wrote at {2}; a fence is missing between the two",
        access, other, place);
  if (hazard.kind == Hazard::NotWaitedFor)
    return llvm::formatv("{0}, a race with the load that {1} started at {2} "
                         "and has not waited for",
                         access, other, place);
  return llvm::formatv(
      "{0}, a race with the {1} by {2} at {3}; no {4} orders the two", access,
      hazard.kind == Hazard::AfterWrite ? "write" : "read", other, place,
      hazard.earlier.workgroup == workgroup ? "barrier"
                                            : "counter between fences");
}

bool Machine::check(const Site &site, const Thread &thread,
                    const Request &request) {
  StringRef verb = request.isWrite ? "writes" : "reads";
  Buffer *buffer = findBuffer(request.address);
  if (!buffer) {
    fail(site, thread, verb + " out of bounds: the kernel has no memory");
    return false;
  }
  int64_t offset = request.address - buffer->bytes.data();
  auto refuse = [&](const Twine &reason) {
    fail(site, thread,
         llvm::formatv("{0} {1} bytes at offset {2} of {3}, ", verb,
                       request.bytes, offset, buffer->name) +
             reason);
    return false;
  };
  if (offset < 0 || offset + request.bytes > buffer->bytes.size())
    return refuse("out of bounds: it has " + Twine(buffer->bytes.size()) +
                  " bytes");
  if (size_t alignment = std::max(request.alignment, buffer->elementBytes);
      offset % alignment || alignment > buffer->alignment)
    return refuse("which is misaligned: the access claims an alignment of " +
                  Twine(alignment));
  (request.isWrite ? buffer->bytesWritten : buffer->bytesRead) +=
      static_cast<int64_t>(request.bytes);
  if (buffer->kind == Buffer::ReadOnly)
    return !request.isWrite || refuse("which is an input");

  Touch touch{workgroup,       thread.progress[request.counter].issued - 1,
              site.index,      static_cast<uint32_t>(thread.id),
              request.counter, request.isAsync,
              false,           request.isBulk,
              request.isAtomic};
  if (auto hazard =
          buffer->touch({threads, workgroup, firstWorkgroupOfLaunch,
                         clocks[thread.getWave()]},
                        touch, offset, request.bytes, request.isWrite)) {
    fail(site, thread, describe(*hazard, *buffer, request));
    return false;
  }
  if (countConflicts && buffer->kind == Buffer::Shared && !request.isAsync) {
    std::vector<BankAccess> &visits = bankAccesses[site.index];
    auto visit = llvm::partition_point(visits, [&](const BankAccess &access) {
      return access.addresses[thread.getLane()] >= 0;
    });
    if (visit == visits.end()) {
      visit = visits.insert(visit, {request.isWrite, request.bytes});
      visit->addresses.fill(-1);
    }
    visit->addresses[thread.getLane()] = offset;
  }
  return true;
}

void Machine::updateAtomically(const Site &site, Thread &thread,
                               const std::byte *word) {
  Buffer *buffer = findBuffer(word);
  Counter counter =
      buffer && buffer->kind == Buffer::Shared ? SharedCounter : GlobalCounter;
  ++thread.progress[counter].issued;
  if (!check(site, thread,
             {.address = word,
              .bytes = site.bytes,
              .alignment = site.bytes,
              .counter = counter,
              .isWrite = true,
              .isAtomic = true}))
    return;
  std::vector<Release> &earlier = releases[word];
  llvm::append_range(thread.observed, earlier);
  if (thread.released != decltype(thread.released)())
    earlier.push_back(
        {workgroup, static_cast<uint32_t>(thread.id), thread.released});
}

void Machine::flushBankAccesses() {
  for (const auto &[site, visits] : std::exchange(bankAccesses, {}))
    for (const BankAccess &visit : visits)
      bankConflicts += countBankConflicts(visit.addresses, visit.bytes,
                                          visit.isWrite, target);
}

//===----------------------------------------------------------------------===//
// Scheduling
//===----------------------------------------------------------------------===//

void Machine::enter(const Site *site, Frame *frame) {
  Machine &machine = *site->machine;
  Thread &thread = *machine.current;
  if (site->perLane) {
    site->perLane(machine, *site, thread, *frame);
    if (!machine.fault)
      return;
  }
  thread.site = site;
  thread.frame = frame;
  machine.fibers[thread.id].suspend();
}

bool Machine::runWave(std::span<Thread> wave) {
  bool hasMoved = false;
  while (!fault) {
    const Thread *first = nullptr;
    for (Thread &thread : wave) {
      if (!thread.isDone && !thread.site) {
        current = &thread;
        hasMoved = true;
        fibers[thread.id].resume();
        thread.isDone = !thread.site;
      }
      if (fault)
        return hasMoved;
      // Lanes that have parted catch up in the order of the code.
      if (thread.site && thread.site->perWave &&
          (!first || thread.site->index < first->site->index))
        first = &thread;
    }
    const Site *next = first ? first->site : nullptr;
    if (next && next->isReady && !next->isReady(*this, *first->frame))
      next = nullptr;
    if (next) {
      std::array<Thread *, kMaxLanes> active{};
      for (Thread &thread : wave)
        if (thread.site == next) {
          active[thread.getLane()] = &thread;
          thread.site = nullptr;
        }
      next->perWave(*this, *next, std::span(active).first(lanes));
    }
    flushBankAccesses();
    if (!next)
      break;
  }
  return hasMoved;
}

/// All that have not ended wait at a barrier. Waves pair up by count, not
/// place.
void Machine::passBarrier() {
  auto isWaiting = [](const Thread &thread) { return thread.site != nullptr; };
  for (const Thread &thread : threads)
    if (thread.site && thread.site->isReady)
      return fail(*thread.site, thread,
                  "waits for a slot for ever: a release is missing");
  const Thread &first = *llvm::find_if(threads, isWaiting);
  for (size_t start = 0; start < threads.size(); start += lanes) {
    ArrayRef<Thread> wave =
        ArrayRef(threads).drop_front(start).take_front(lanes);
    const Thread *leader = llvm::find_if(wave, isWaiting);
    if (leader == wave.end())
      return fail(*first.site, first,
                  "is left waiting at a barrier, because wave " +
                      Twine(start / lanes) + " has ended");
    for (const Thread &thread : wave)
      if (thread.site && thread.site != leader->site)
        return fail(*thread.site, thread,
                    "waits at another barrier than lanes of its own wave, at " +
                        leader->site->location);
  }
  // Only a kernel with a ring or a fence has anything on its clocks.
  if (hasClocks) {
    for (const Clock &clock : clocks)
      clocks.front().merge(clock);
    llvm::fill(clocks, Clock(clocks.front()));
  }
  for (Thread &thread : threads) {
    thread.site = nullptr;
    for (Progress &progress : thread.progress) {
      // The end of a lane that has left the kernel completes its accesses.
      if (thread.isDone)
        progress.completed = progress.issued;
      progress.issuedInWave = progress.issued;
      progress.published = progress.completedInWave = progress.completed;
    }
  }
}

void Machine::beginLaunch(int threadCount) {
  firstWorkgroupOfLaunch = workgroup + 1;
  releases.clear();
  threads.resize(threadCount);
  clocks.resize(llvm::divideCeil(threads.size(), lanes));
  hasClocks = true;
  while (fibers.size() < threads.size())
    fibers.emplace_back();
}

std::optional<std::string>
Machine::runWorkgroup(std::array<int64_t, 3> id,
                      const std::function<void()> &kernel) {
  workgroupId = id;
  ++workgroup;
  for (auto [index, thread] : llvm::enumerate(threads)) {
    thread = {static_cast<int>(index), static_cast<int>(lanes)};
    fibers[index].reset(kernel);
  }
  phaseBarriers.clear();
  if (std::exchange(hasClocks, false))
    for (Clock &clock : clocks)
      clock.reset(threads.size());
  while (!fault) {
    bool hasMoved = false;
    for (size_t start = 0; start < threads.size(); start += lanes)
      hasMoved |= runWave(std::span(threads).subspan(
          start, std::min<size_t>(lanes, threads.size() - start)));
    if (fault || llvm::all_of(threads, std::mem_fn(&Thread::isDone)))
      break;
    if (!hasMoved)
      passBarrier();
  }
  return fault;
}
