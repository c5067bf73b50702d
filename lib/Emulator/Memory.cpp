#include "Emulator/Memory.h"

#include <algorithm>
#include <utility>

using namespace mlir::pcf::emulator;

void Clock::merge(Counts &into, const Counts &from) {
  for (size_t thread = 0; thread < into.size(); ++thread)
    for (size_t counter : {SharedCounter, GlobalCounter})
      into[thread][counter] =
          std::max(into[thread][counter], from[thread][counter]);
}

void Clock::merge(const Clock &other) {
  merge(seen, other.seen);
  merge(fenced, other.fenced);
}

bool Moment::isOrdered(Touch earlier, const Thread &thread) const {
  if (std::ranges::any_of(thread.acquired, [&](const Release &release) {
        return release.workgroup == earlier.workgroup &&
               release.thread == earlier.thread &&
               earlier.sequence < release.issued[earlier.counter];
      }))
    return true;
  if (earlier.workgroup != workgroup)
    return earlier.workgroup < firstWorkgroupOfLaunch;
  if (earlier.sequence < clock.seen[earlier.thread][earlier.counter])
    return true;
  const Thread &other = threads[earlier.thread];
  const Progress &progress = other.progress[earlier.counter];
  if (other.getWave() != thread.getWave())
    return earlier.sequence < progress.published;
  if (&other == &thread && !earlier.hidesOthers)
    return !earlier.isAsync || earlier.sequence < progress.completed;
  return earlier.sequence <
         (earlier.isAsync ? progress.completedInWave : progress.issuedInWave);
}

std::optional<Hazard> Buffer::touch(const Moment &now, Touch access,
                                    size_t offset, size_t size, bool isWrite) {
  constexpr size_t kPageElements = 1024;
  const Thread &thread = now.threads[access.thread];
  Touch *page = nullptr;
  for (size_t element = offset / elementBytes;
       element * elementBytes < offset + size; ++element) {
    if (!page || element % kPageElements == 0)
      page = pages
                 .try_emplace(element / kPageElements,
                              kPageElements * (1 + readers))
                 .first->second.data();
    Touch &writer = page[element % kPageElements * (1 + readers)];
    std::span<Touch> reads(&writer + 1, readers);
    size_t at = element * elementBytes;

    // Shared memory does not outlive its workgroup.
    auto mayRace = [&](Touch earlier) {
      return (kind != Shared || earlier.workgroup == now.workgroup) &&
             !now.isOrdered(earlier, thread);
    };
    if ((!isWrite || access.isAtomic) && kind == Shared &&
        writer.workgroup != now.workgroup)
      return Hazard{Hazard::Unwritten, at, writer};
    bool joinsUpdates = access.isAtomic && writer.isAtomic && mayRace(writer);
    if (!joinsUpdates && mayRace(writer)) {
      bool isPending =
          writer.isAsync &&
          writer.sequence >=
              now.threads[writer.thread].progress[writer.counter].completed;
      return Hazard{isPending ? Hazard::NotWaitedFor : Hazard::AfterWrite, at,
                    writer};
    }
    if (!isWrite && kind == Shared && access.isBulk && !writer.isBulk &&
        writer.sequence >= now.clock.fenced[writer.thread][writer.counter])
      return Hazard{Hazard::NotFenced, at, writer};
    if (isWrite) {
      if (auto read = std::ranges::find_if(reads, mayRace); read != reads.end())
        return Hazard{Hazard::AfterRead, at, *read};
      // Another workgroup's update stays a hazard for the whole launch.
      if (!joinsUpdates || writer.workgroup == now.workgroup) {
        writer = access;
        writer.hidesOthers = joinsUpdates;
      }
      continue;
    }
    // Another workgroup's read stays a hazard for the whole launch.
    Touch &slot = reads[thread.getWave() % readers];
    bool hidesOthers = mayRace(slot);
    if (!hidesOthers || slot.workgroup == now.workgroup) {
      slot = access;
      slot.hidesOthers = hidesOthers;
    }
  }
  return std::nullopt;
}
