// What the PTX text for mbarriers, TMA and the order of `wgmma` does. Copies
// and products take effect at once, but count as over only when a wait says so.

#include "Emulator/Handlers.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using Lanes = std::span<Thread *>;

constexpr uint32_t kChunkBytes = 16;

static void initBarrier(Machine &machine, const Site &, Thread &,
                        Frame &frame) {
  auto arrivals = frame.get<uint32_t>(1);
  MBarrier barrier{arrivals, arrivals};
  barrier.current.reset(machine.getThreads().size());
  barrier.ended = barrier.current;
  machine.phaseBarriers[machine.getShared(frame.get<uint32_t>(0))] = barrier;
  machine.hasClocks = true;
}

static MBarrier *findBarrier(Machine &machine, Frame &frame, size_t operand) {
  auto found = machine.phaseBarriers.find(
      machine.getShared(frame.get<uint32_t>(operand)));
  return found == machine.phaseBarriers.end() ? nullptr : &found->second;
}

static MBarrier *getBarrier(Machine &machine, const Site &site, Thread &thread,
                            Frame &frame, size_t operand = 0) {
  MBarrier *barrier = findBarrier(machine, frame, operand);
  if (!barrier)
    machine.fail(site, thread, "names a slot that its ring does not have");
  return barrier;
}

static bool hasEnded(Machine &machine, Frame &frame) {
  MBarrier *barrier = findBarrier(machine, frame, 0);
  return !barrier || barrier->phase % 2 != frame.get<uint32_t>(1);
}

static void passPhase(Machine &machine, const Site &site, Lanes lanes) {
  Thread &thread = *lanes.front();
  if (MBarrier *barrier = getBarrier(machine, site, thread, *thread.frame))
    machine.clocks[thread.getWave()].merge(barrier->ended);
}

/// Adds what is over of the wave's own accesses.
static void addOwn(Clock::Counts &counts, Lanes lanes) {
  for (Thread *lane : lanes) {
    auto &[ordinary, copies] = counts[lane->id];
    ordinary = std::max(ordinary, lane->progress[SharedCounter].issued);
    copies = std::max(copies, lane->progress[GlobalCounter].completed);
  }
}

static void arrive(Machine &machine, const Site &site, Lanes lanes) {
  Thread &thread = *lanes.front();
  MBarrier *barrier = getBarrier(machine, site, thread, *thread.frame);
  if (!barrier)
    return;
  barrier->current.merge(machine.clocks[thread.getWave()]);
  addOwn(barrier->current.seen, lanes);
  if (--barrier->missing)
    return;
  barrier->missing = barrier->arrivals;
  barrier->ended = barrier->current;
  ++barrier->phase;
}

template <size_t Operand>
static void holdForCopies(Machine &machine, const Site &site, Thread &thread,
                          Frame &frame) {
  if (MBarrier *barrier = getBarrier(machine, site, thread, frame, Operand))
    barrier->current.seen[thread.id][GlobalCounter] =
        thread.progress[GlobalCounter].issued;
}

static void fenceProxy(Machine &machine, const Site &, Lanes lanes) {
  Clock &clock = machine.clocks[lanes.front()->getWave()];
  Clock::merge(clock.fenced, clock.seen);
  for (const Thread &thread : machine.getThreads())
    for (size_t counter : {SharedCounter, GlobalCounter}) {
      uint32_t &count = clock.fenced[thread.id][counter];
      count = std::max(count, thread.progress[counter].published);
    }
  addOwn(clock.fenced, lanes);
  machine.hasClocks = true;
}

/// The operands are the shared address and the map; for a load the barrier and
/// its bytes; and the coordinates, innermost first.
template <bool IsLoad>
static void copyBox(Machine &machine, const Site &site, Lanes lanes) {
  Thread &thread = *lanes[kCopyingLane];
  Frame &frame = *thread.frame;
  const auto &[view, buffer] = *frame.get<const MappedView *>(1);
  auto address = frame.get<uint32_t>(0);
  int64_t bytes = view.elementBytes, line = view.box.back() * bytes;
  size_t rank = view.box.size();
  SmallVector<int64_t> corner, chunk(rank, 1);
  for (size_t dim = rank; dim--;)
    corner.push_back(frame.get<int32_t>((IsLoad ? 4 : 2) + dim));
  if (address % (8 * line) || corner.back() * bytes % kChunkBytes ||
      (IsLoad && frame.get<int32_t>(3) != llvm::product_of(view.box) * bytes))
    return machine.fail(
        site, thread,
        "copies a box that is misaligned, or expects other bytes");
  if (llvm::is_contained(view.sizes, 0))
    return machine.fail(
        site, thread,
        "copies a box of an empty view, which may have no address");
  ++thread.progress[GlobalCounter].issued;
  chunk.back() = kChunkBytes / bytes;
  for (SmallVector<int64_t> point : StaticTileOffsetRange(view.box, chunk)) {
    int64_t offset = view.offset, length = chunk.back();
    for (size_t dim : llvm::seq(rank)) {
      int64_t index = corner[dim] + point[dim];
      offset += index * view.strides[dim];
      if (int64_t left = index < 0 ? 0 : view.sizes[dim] - index;
          left < chunk[dim])
        length = std::clamp<int64_t>(left, 0, length);
    }
    std::byte *shared = machine.getShared(swizzleLine(address, line)),
              *global = length ? buffer + offset * bytes : nullptr;
    address += kChunkBytes;
    auto check = [&](std::byte *place, size_t size, bool isWrite) {
      return !size ||
             machine.check(site, thread,
                           {place, size, kChunkBytes, GlobalCounter, isWrite,
                            /*isAsync=*/true, /*isBulk=*/true});
    };
    if (!check(global, length * bytes, !IsLoad) ||
        !check(shared, IsLoad ? kChunkBytes : length * bytes, IsLoad))
      return;
    if (IsLoad)
      std::fill(std::copy_n(global, length * bytes, shared),
                shared + kChunkBytes, std::byte());
    else
      std::copy_n(shared, length * bytes, global);
  }
  if (IsLoad)
    holdForCopies<2>(machine, site, thread, frame);
}

template <size_t Lane>
static void commit(Machine &, const Site &, Lanes lanes) {
  lanes[Lane]->groups.push_back(lanes[Lane]->progress[GlobalCounter].issued);
}

template <size_t Lane>
static void await(Machine &, const Site &, Lanes lanes) {
  lanes[Lane]->awaitGroups(lanes[Lane]->frame->template get<uint32_t>(0));
}

static void fenceWgmma(Machine &, const Site &, Lanes lanes) {
  lanes[kMultiplyingLane]->hasWgmmaFence = true;
}

static void failOnPendingAccumulator(Machine &machine, const Site &site,
                                     Thread &thread, Frame &) {
  machine.fail(site, thread,
               "touches a register of a wgmma that it has not waited for");
}

static void readAccumulators(Machine &machine, const Site &site, Lanes lanes) {
  Thread &thread = *lanes[kMultiplyingLane];
  thread.hasWgmmaFence = false;
  if (const Progress &products = thread.progress[GlobalCounter];
      products.completed < products.issued)
    failOnPendingAccumulator(machine, site, thread, *thread.frame);
}

static void doNothing(Machine &, const Site &, Thread &, Frame &) {}

template <void (*Handler)(Machine &, const Site &, Lanes)>
static void inWholeWave(Machine &machine, const Site &site, Lanes lanes) {
  if (llvm::is_contained(lanes, nullptr))
    return machine.fail(site, getFirstActive(lanes),
                        "runs " + site.name + " without the rest of its wave");
  Handler(machine, site, lanes);
}

bool emulator::bindInlinePtx(Site &site) {
  StringRef name = site.name;
  if (name.starts_with("wgmma.mma_async."))
    site.perWave = inWholeWave<runWgmma>;
  else if (name.starts_with("cp.async.bulk.tensor."))
    site.perWave = name.ends_with("bulk_group") ? inWholeWave<copyBox<false>>
                                                : inWholeWave<copyBox<true>>;
  else if (name.starts_with("mbarrier.try_wait."))
    site.isReady = hasEnded;
  // Workgroups and kernels run one after another, and have registers to spare.
  for (StringRef hint :
       {"setmaxnreg.", "griddepcontrol.", "prefetch.", "fence.mbarrier_init."})
    if (name.starts_with(hint))
      site.perLane = doNothing;
  return bind(
      site,
      {{"mbarrier.init.shared::cta.b64", initBarrier},
       {"cp.async.mbarrier.arrive.shared::cta.b64", holdForCopies<0>},
       {"touch sums", failOnPendingAccumulator}},
      {{"mbarrier.try_wait.parity.shared::cta.b64", inWholeWave<passPhase>},
       {"mbarrier.arrive.shared::cta.b64", inWholeWave<arrive>},
       {"fence.proxy.async.shared::cta", inWholeWave<fenceProxy>},
       {"cp.async.bulk.commit_group", inWholeWave<commit<kCopyingLane>>},
       {"cp.async.bulk.wait_group.read", inWholeWave<await<kCopyingLane>>},
       {"wgmma.fence.sync.aligned", inWholeWave<fenceWgmma>},
       {"wgmma.commit_group.sync.aligned",
        inWholeWave<commit<kMultiplyingLane>>},
       {"wgmma.wait_group.sync.aligned", inWholeWave<await<kMultiplyingLane>>},
       {"take sums", inWholeWave<readAccumulators>}});
}
