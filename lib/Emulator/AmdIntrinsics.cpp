// What AMD's instructions do, but for the matrix instructions.

#include "Emulator/Handlers.h"

#include <bit>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;

constexpr int kLanes = 64;

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The address of a buffer access, or null if it is out of range. A resource
/// comes as its base and its size.
static std::byte *resolve(Machine &machine, const Site &site, Thread &thread,
                          Frame &frame, size_t resource, size_t offsets,
                          size_t bytes, uint32_t immediate = 0) {
  ++thread.progress[GlobalCounter].issued;
  struct Resource {
    std::byte *base;
    uint64_t size;
  };
  auto [base, size] = *frame.get<const Resource *>(resource);
  uint64_t lane = uint64_t{frame.get<uint32_t>(offsets)} + immediate;
  uint64_t all = lane + frame.get<uint32_t>(offsets + 1);
  if (lane >= size)
    return nullptr;
  if (all + bytes <= size)
    return base + all;
  machine.fail(site, thread,
               "relies on how the end of a buffer is checked, on which AMD's "
               "documents disagree");
  return nullptr;
}

static void loadBuffer(Machine &machine, const Site &site, Thread &thread,
                       Frame &frame) {
  std::memset(frame.result(), 0, site.bytes);
  std::byte *address = resolve(machine, site, thread, frame, 0, 1, site.bytes);
  if (address && machine.check(site, thread,
                               {address, site.bytes, 1, GlobalCounter, false}))
    std::memcpy(frame.result(), address, site.bytes);
}

static void storeBuffer(Machine &machine, const Site &site, Thread &thread,
                        Frame &frame) {
  std::byte *address = resolve(machine, site, thread, frame, 1, 2, site.bytes);
  if (address && machine.check(site, thread,
                               {address, site.bytes, 1, GlobalCounter, true}))
    std::memcpy(address, frame.operand(0), site.bytes);
}

static void loadBufferToShared(Machine &machine, const Site &site,
                               std::span<Thread *> lanes) {
  Thread &first = getFirstActive(lanes);
  auto *base = first.frame->get<std::byte *>(1);
  size_t bytes = first.frame->get<uint32_t>(2);
  auto immediate = first.frame->get<uint32_t>(5);
  if (bytes > 4 && machine.target != "gfx950")
    return machine.fail(
        site, first,
        "loads more than 4 bytes straight to LDS, which only gfx950 can");
  for (Thread *thread : lanes) {
    if (!thread)
      continue;
    if (thread->frame->get<std::byte *>(1) != base)
      return machine.fail(
          site, *thread,
          "names another place in LDS than the first lane of its wave");
    std::byte *source =
        resolve(machine, site, *thread, *thread->frame, 0, 3, bytes, immediate);
    std::byte *target =
        base + immediate + size_t{bytes > 4 ? 16U : 4U} * thread->getLane();
    if ((source && !machine.check(site, *thread,
                                  {source, bytes, 1, GlobalCounter, false})) ||
        !machine.check(site, *thread,
                       {target, bytes, std::bit_floor(bytes), GlobalCounter,
                        true, /*isAsync=*/true}))
      return;
    if (source)
      std::memcpy(target, source, bytes);
    else
      std::memset(target, 0, bytes);
  }
}

static void readTransposed(Machine &machine, const Site &site,
                           std::span<Thread *> lanes) {
  if (llvm::is_contained(lanes, nullptr) || machine.target != "gfx950")
    return machine.fail(
        site, getFirstActive(lanes),
        "makes a transposing read, which needs gfx950 and all lanes");
  for (Thread *thread : lanes) {
    ++thread->progress[SharedCounter].issued;
    if (!machine.check(
            site, *thread,
            {thread->frame->get<std::byte *>(0), 8, 8, SharedCounter, false}))
      return;
  }
  for (size_t lane = 0; lane < kLanes; ++lane)
    for (size_t n = 0, t = lane % 16; n < 4; ++n)
      std::memcpy(lanes[lane]->frame->result() + 2 * n,
                  lanes[lane - t + 4 * n + t / 4]->frame->get<std::byte *>(0) +
                      2 * (t % 4),
                  2);
}

//===----------------------------------------------------------------------===//
// Synchronization
//===----------------------------------------------------------------------===//

static void wait(Machine &, const Site &, Thread &thread, Frame &frame) {
  // A field with all bits set waits for nothing.
  auto bits = frame.get<uint32_t>(0);
  if (uint32_t global = (bits & 0xF) | (bits >> 14 & 3) << 4; global != 63)
    thread.progress[GlobalCounter].complete(global);
  if (uint32_t shared = bits >> 8 & 0xF; shared != 15)
    thread.progress[SharedCounter].complete(shared);
}

static void release(Machine &, const Site &, Thread &thread, Frame &) {
  for (Progress &progress : thread.progress)
    progress.complete(0);
}

//===----------------------------------------------------------------------===//
// Ids and other lanes
//===----------------------------------------------------------------------===//

template <int First>
static void countLanesBelow(Machine &, const Site &, Thread &thread,
                            Frame &frame) {
  uint64_t below = ((uint64_t{1} << thread.getLane()) - 1) >> First;
  frame.setResult(std::popcount(frame.get<uint32_t>(0) & below) +
                  frame.get<int32_t>(1));
}

static void readFirstLane(Machine &, const Site &site,
                          std::span<Thread *> lanes) {
  for (Thread *thread : lanes)
    if (thread)
      std::memcpy(thread->frame->result(),
                  getFirstActive(lanes).frame->operand(0), site.bytes);
}

static void permute(Machine &, const Site &, std::span<Thread *> lanes) {
  exchange(lanes, 1, [&](int lane) {
    return static_cast<int>(lanes[lane]->frame->get<uint32_t>(0) / 4 % kLanes);
  });
}

static void swizzle(Machine &machine, const Site &site,
                    std::span<Thread *> lanes) {
  int pattern = getFirstActive(lanes).frame->get<int>(1);
  if (pattern >> 15)
    return machine.fail(site, getFirstActive(lanes),
                        "swizzles in a mode that the emulator does not know");
  exchange(lanes, 0, [&](int lane) {
    return (lane & 32) |
           ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

static void moveByDpp(Machine &machine, const Site &site,
                      std::span<Thread *> lanes) {
  Frame &frame = *getFirstActive(lanes).frame;
  int control = frame.get<int>(2);
  bool rotatesRow = control > 0x120 && control < 0x130;
  bool permutesQuads = control <= 0xFF;
  bool hasFullMasks = frame.get<int>(3) == 0xF && frame.get<int>(4) == 0xF;
  bool hasBoundControl = frame.get<uint8_t>(5) & 1;
  if (!(permutesQuads || rotatesRow) || !hasFullMasks || !hasBoundControl ||
      site.bytes != 4)
    return machine.fail(site, getFirstActive(lanes),
                        "uses a form of DPP that the emulator does not know");
  exchange(lanes, 1, [&](int lane) {
    return rotatesRow ? (lane & 48) | ((lane - control) & 15)
                      : (lane & ~3) | (control >> 2 * (lane & 3) & 3);
  });
}

//===----------------------------------------------------------------------===//
// Dot products
//===----------------------------------------------------------------------===//

template <bool IsBrainFloat>
static void addFloatProducts(Machine &machine, const Site &site, Thread &thread,
                             Frame &frame) {
  if (IsBrainFloat && machine.target != "gfx950")
    return machine.fail(site, thread, "multiplies bf16, which only gfx950 can");
  static const auto *type =
      pcf::runtime::ElementType::find(IsBrainFloat ? "bf16" : "f16");
  double sum = frame.get<float>(2);
  for (size_t offset : {0, 2})
    sum += type->decode(frame.operand(0) + offset) *
           type->decode(frame.operand(1) + offset);
  frame.setResult(static_cast<float>(sum));
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

/// One encoding of an instruction has each chip's own family.
static const llvm::fltSemantics &getFp8(const Machine &machine,
                                        const Site &site) {
  bool isE5M2 = StringRef(site.name).contains("bf8");
  if (machine.target == "gfx942")
    return isE5M2 ? APFloat::Float8E5M2FNUZ() : APFloat::Float8E4M3FNUZ();
  return isE5M2 ? APFloat::Float8E5M2() : APFloat::Float8E4M3FN();
}

static void widenFp8(Machine &machine, const Site &site, Thread &,
                     Frame &frame) {
  APInt word(32, frame.get<uint32_t>(0));
  auto widen = [&](unsigned byte) {
    return APFloat(
               getFp8(machine, site),
               word.extractBits(8, 16 * (frame.get<uint8_t>(1) & 1) + 8 * byte))
        .convertToFloat();
  };
  frame.setResult(std::array{widen(0), widen(1)});
}

static void narrowToFp8(Machine &machine, const Site &site, Thread &,
                        Frame &frame) {
  APInt word(32, frame.get<uint32_t>(2));
  for (unsigned byte : {0, 1}) {
    APFloat number(frame.get<float>(byte));
    bool isInexact = false;
    number.convert(getFp8(machine, site), APFloat::rmNearestTiesToEven,
                   &isInexact);
    word.insertBits(number.bitcastToAPInt(),
                    16 * (frame.get<uint8_t>(3) & 1) + 8 * byte);
  }
  frame.setResult(word.getZExtValue());
}

static void permuteBytes(Machine &machine, const Site &site, Thread &thread,
                         Frame &frame) {
  uint64_t both =
      uint64_t{frame.get<uint32_t>(0)} << 32 | frame.get<uint32_t>(1);
  auto bytes = frame.get<std::array<uint8_t, 4>>(2);
  for (uint8_t &byte : bytes) {
    if (byte >= 8)
      return machine.fail(site, thread,
                          "picks a byte that the emulator does not know");
    byte = both >> 8 * byte;
  }
  frame.setResult(bytes);
}

/// Only the exponent of the scale counts.
static void widenFp4(Machine &, const Site &, Thread &, Frame &frame) {
  APInt word(32, frame.get<uint32_t>(0));
  auto widen = [&](unsigned nibble) {
    return std::ldexp(
        APFloat(APFloat::Float4E2M1FN(),
                word.extractBits(4, 8 * frame.get<uint32_t>(2) + 4 * nibble))
            .convertToFloat(),
        std::ilogb(frame.get<float>(1)));
  };
  frame.setResult(std::array{widen(0), widen(1)});
}

bool emulator::bindAmdIntrinsic(Site &site) {
  if (site.name.starts_with("mfma."))
    site.perWave = runMfma;
  return site.name == "s.barrier" ||
         bind(site,
              {
                  {"release", release},
                  {"raw.ptr.buffer.load", loadBuffer},
                  {"raw.ptr.buffer.store", storeBuffer},
                  {"s.waitcnt", wait},
                  {"workitem.id.x", getThreadId},
                  {"workgroup.id.x", getWorkgroupId<0>},
                  {"workgroup.id.y", getWorkgroupId<1>},
                  {"mbcnt.lo", countLanesBelow<0>},
                  {"mbcnt.hi", countLanesBelow<32>},
                  {"fdot2", addFloatProducts<false>},
                  {"fdot2.f32.bf16", addFloatProducts<true>},
                  {"sdot4", addByteProducts},
                  {"perm", permuteBytes},
                  {"cvt.pk.f32.fp8", widenFp8},
                  {"cvt.pk.f32.bf8", widenFp8},
                  {"cvt.pk.fp8.f32", narrowToFp8},
                  {"cvt.pk.bf8.f32", narrowToFp8},
                  {"cvt.scalef32.pk.f32.fp4", widenFp4},
                  {"exp2", estimate<std::exp2>},
                  {"log", estimate<std::log2>},
                  {"rcp", estimate<reciprocal>},
                  {"rsq", estimate<reciprocalRoot>},
                  {"sqrt", estimate<std::sqrt>},
              },
              {
                  {"raw.ptr.buffer.load.lds", loadBufferToShared},
                  {"ds.read.tr16.b64", readTransposed},
                  {"wave.barrier", meetInWave},
                  {"readfirstlane", readFirstLane},
                  {"ds.bpermute", permute},
                  {"ds.swizzle", swizzle},
                  {"update.dpp", moveByDpp},
              });
}
