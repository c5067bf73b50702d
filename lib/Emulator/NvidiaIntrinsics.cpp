// What NVIDIA's instructions do, but for the matrix instructions.

#include "Emulator/Handlers.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;

constexpr size_t kRowBytes = 16;

template <bool HasSize>
static void copyAsync(Machine &machine, const Site &site, Thread &thread,
                      Frame &frame) {
  ++thread.progress[GlobalCounter].issued;
  auto *target = frame.get<std::byte *>(0), *source = frame.get<std::byte *>(1);
  size_t bytes = HasSize ? frame.get<uint32_t>(2) : kRowBytes;
  if ((bytes &&
       !machine.check(site, thread,
                      {source, bytes, kRowBytes, GlobalCounter, false})) ||
      !machine.check(site, thread,
                     {target, kRowBytes, kRowBytes, GlobalCounter, true,
                      /*isAsync=*/true}))
    return;
  std::fill(std::copy_n(source, bytes, target), target + kRowBytes,
            std::byte());
}

static void commitGroup(Machine &, const Site &, Thread &thread, Frame &) {
  thread.groups.push_back(thread.progress[GlobalCounter].issued);
}

static void awaitGroups(Machine &, const Site &, Thread &thread, Frame &frame) {
  thread.awaitGroups(frame.get<uint32_t>(0));
}

static void completeOrdinary(Machine &, const Site &, Thread &thread, Frame &) {
  thread.progress[SharedCounter].complete(0);
}

static void loadMatrices(Machine &machine, const Site &site,
                         std::span<Thread *> lanes) {
  if (llvm::is_contained(lanes, nullptr))
    return machine.fail(site, getFirstActive(lanes),
                        "runs ldmatrix without the rest of its wave");
  size_t matrices = site.bytes / 4;
  auto getRow = [&](size_t row) {
    return lanes[row]->frame->get<std::byte *>(0);
  };
  for (size_t row = 0; row < 8 * matrices; ++row) {
    ++lanes[row]->progress[SharedCounter].issued;
    if (!machine.check(
            site, *lanes[row],
            {getRow(row), kRowBytes, kRowBytes, SharedCounter, false}))
      return;
  }
  bool transposes = StringRef(site.name).contains(".trans");
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t half = 0; half < 2 * matrices; ++half) {
      size_t row = lane / 4, column = lane % 4 * 2 + half % 2;
      if (transposes)
        std::swap(row, column);
      std::memcpy(lanes[lane]->frame->result() + 2 * half,
                  getRow(half / 2 * 8 + row) + 2 * column, 2);
    }
}

/// The operands are the members, the value, the other lane, and the bounds.
static void shuffle(Machine &machine, const Site &site,
                    std::span<Thread *> lanes) {
  StringRef mode =
      StringRef(site.name).drop_front(sizeof "shfl.sync").split('.').first;
  for (Thread *thread : lanes) {
    if (!thread)
      continue;
    Frame &frame = *thread->frame;
    int lane = thread->getLane(), other = frame.get<int>(2) & 31,
        segment = frame.get<int>(3) >> 8 & 31;
    int bound = (lane & segment) | (frame.get<int>(3) & 31 & ~segment);
    int source = llvm::StringSwitch<int>(mode)
                     .Case("up", lane - other)
                     .Case("down", lane + other)
                     .Case("bfly", lane ^ other)
                     .Default((lane & segment) | (other & ~segment));
    bool isValid = mode == "up" ? source >= bound : source <= bound;
    Thread *giver = isValid ? lanes[source] : thread;
    if (!giver || !(frame.get<uint32_t>(0) >> lane & 1))
      return machine.fail(site, *thread,
                          "shuffles, but it or the other lane is not among "
                          "those that take part");
    frame.setResult(
        std::array<uint32_t, 2>{giver->frame->get<uint32_t>(1), isValid});
  }
}

static void getLaneId(Machine &, const Site &, Thread &thread, Frame &frame) {
  frame.setResult(thread.getLane());
}

/// With no more bits than the ISA promises.
static void estimateTanh(Machine &, const Site &, Thread &, Frame &frame) {
  constexpr int kBits = 11;
  int exponent = 0;
  float fraction = std::frexp(std::tanh(frame.get<float>(0)), &exponent);
  frame.setResult(
      std::ldexp(std::rint(std::ldexp(fraction, kBits)), exponent - kBits));
}

static void roundPair(Machine &, const Site &, Thread &, Frame &frame) {
  auto round = [&](size_t operand) {
    APFloat number(frame.get<float>(operand));
    bool isInexact = false;
    number.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &isInexact);
    return number.bitcastToAPInt().getZExtValue();
  };
  frame.setResult(round(0) << 16 | round(1));
}

static void widenPair(Machine &, const Site &site, Thread &, Frame &frame) {
  auto widen = [&](size_t byte) {
    APFloat number(site.name.starts_with("e5m2") ? APFloat::Float8E5M2()
                                                 : APFloat::Float8E4M3FN(),
                   APInt(8, frame.get<std::array<uint8_t, 2>>(0)[byte]));
    bool isInexact = false;
    number.convert(APFloat::IEEEhalf(), APFloat::rmNearestTiesToEven,
                   &isInexact);
    return number.bitcastToAPInt().getZExtValue();
  };
  frame.setResult(widen(1) << 16 | widen(0));
}

bool emulator::bindNvidiaIntrinsic(Site &site) {
  if (site.name.starts_with("mma."))
    site.perWave = runMma;
  else if (site.name.starts_with("ldmatrix.sync.aligned.m8n8."))
    site.perWave = loadMatrices;
  else if (site.name.starts_with("shfl.sync."))
    site.perWave = shuffle;
  return site.name == kNvidiaBarrier || bindInlinePtx(site) ||
         bind(site,
              {{"cp.async.cg.shared.global.16", copyAsync<false>},
               {"cp.async.cg.shared.global.16.s", copyAsync<true>},
               {"cp.async.cg.shared.global.L2::cache_hint", copyAsync<true>},
               {"cp.async.commit.group", commitGroup},
               {"cp.async.wait.group", awaitGroups},
               {"release", completeOrdinary},
               {"read.ptx.sreg.tid.x", getThreadId},
               {"read.ptx.sreg.laneid", getLaneId},
               {"read.ptx.sreg.ctaid.x", getWorkgroupId<0>},
               {"read.ptx.sreg.ctaid.y", getWorkgroupId<1>},
               {"ex2.approx.ftz", estimate<std::exp2>},
               {"lg2.approx.ftz.f", estimate<std::log2>},
               {"rcp.approx.ftz.f", estimate<reciprocal>},
               {"rsqrt.approx.ftz.f", estimate<reciprocalRoot>},
               {"sqrt.approx.ftz.f", estimate<std::sqrt>},
               {"tanh.approx", estimateTanh},
               {"ff2bf16x2.rn", roundPair},
               {"e4m3x2.to.f16x2.rn", widenPair},
               {"e5m2x2.to.f16x2.rn", widenPair},
               {"idp4a.s.s", addByteProducts}},
              {{"bar.warp.sync", meetInWave}});
}
