// MFMA, mma.sync and wgmma, from the instruction's name and the layouts in the
// vendors' documents.

#include "Emulator/Handlers.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::emulator;
using runtime::ElementType;

namespace {
struct Shape {
  size_t side = 0, depth = 0;
  const ElementType *a = nullptr, *b = nullptr, *sum = nullptr;
};
} // namespace

/// From a name such as `mfma.f32.16x16x32.fp8.bf8`.
static Shape parseName(StringRef name, StringRef target, Frame &frame) {
  name.consume_front("mfma.");
  name.consume_front("scale.");
  auto [sum, rest] = name.split('.');
  Shape shape;
  if (rest.consumeInteger(10, shape.side) || !rest.consume_front("x") ||
      rest.consumeInteger(10, shape.side) || !rest.consume_front("x") ||
      rest.consumeInteger(10, shape.depth))
    return {};
  auto [a, b] = rest.ltrim('.').split('.');
  if (a == "f8f6f4") {
    constexpr StringRef kFormats[] = {"fp8", "bf8", "fp6", "bf6", "f4E2M1FN"};
    a = kFormats[frame.get<int32_t>(3)];
    b = kFormats[frame.get<int32_t>(4)];
  }
  auto find = [&](StringRef type) {
    // One encoding of the instruction reads each chip's own family.
    if (type == "fp8")
      type = target == "gfx942" ? "f8E4M3FNUZ" : "f8E4M3FN";
    else if (type == "bf8")
      type = target == "gfx942" ? "f8E5M2FNUZ" : "f8E5M2";
    return ElementType::find(type);
  };
  return {shape.side, shape.depth, find(a),
          find(b.empty() || b == "1k" ? a : b), find(sum)};
}

/// Decoding is most of the cost, so narrow types go through a table.
static void decode(const ElementType &type, const std::byte *source,
                   std::span<double> values) {
  thread_local std::map<const ElementType *, std::vector<double>> tables;
  std::vector<double> &table = tables[&type];
  for (uint32_t bits = table.size();
       type.bytes <= 2 && bits < 1U << (8 * type.bytes); ++bits)
    table.push_back(type.decode(&bits));
  if (type.isPacked()) {
    for (auto [index, value] : llvm::enumerate(values))
      value = table[static_cast<size_t>(source[index / 2] >> index % 2 * 4)];
    return;
  }
  for (double &value : values) {
    uint16_t bits = 0;
    std::memcpy(&bits, source, type.bytes == 1 ? 1 : 2);
    value = table.empty() ? type.decode(source) : table[bits];
    source += type.bytes;
  }
}

template <typename T>
static void accumulate(const std::byte *from, std::byte *to, double product,
                       bool flushes) {
  T sum;
  std::memcpy(&sum, from, sizeof(T));
  if constexpr (std::is_integral_v<T>) {
    sum += static_cast<T>(static_cast<int64_t>(product));
  } else {
    sum = static_cast<T>(sum + product);
    if (flushes && std::fpclassify(sum) == FP_SUBNORMAL)
      sum = std::copysign(T{0}, sum);
  }
  std::memcpy(to, &sum, sizeof(T));
}

static auto getAccumulator(const ElementType &sum) {
  if (!sum.isFloat())
    return accumulate<uint32_t>;
  return sum.bytes == 8 ? accumulate<double> : accumulate<float>;
}

static bool checkWhole(Machine &machine, const Site &site,
                       std::span<Thread *> lanes) {
  bool isWhole = !llvm::is_contained(lanes, nullptr);
  if (!isWhole)
    machine.fail(site, getFirstActive(lanes),
                 "runs a matrix instruction without the rest of its wave");
  return isWhole;
}

/// An operand of the 16x16x128 instruction, by row. A lane has K in runs of 16
/// bytes, but the scale of 32 adjacent elements.
static void readScaled(std::span<Thread *> lanes, size_t operand,
                       const ElementType &type, std::span<double> rows) {
  constexpr size_t kSide = 16, kDepth = 128, kStretch = 32, kRunBytes = 16;
  size_t run = kRunBytes * 8 / type.getBits();
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t index = 0; index < kStretch / run; ++index)
      decode(
          type, lanes[lane]->frame->operand(operand) + index * kRunBytes,
          rows.subspan(lane % kSide * kDepth + (4 * index + lane / kSide) * run,
                       run));
}

static void applyScales(std::span<Thread *> lanes, size_t operand,
                        std::span<double> rows) {
  constexpr size_t kSide = 16, kDepth = 128, kStretch = 32;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    Frame &frame = *lanes[lane]->frame;
    double scale = ElementType::find("f8E8M0FNU")
                       ->decode(frame.operand(6 + 2 * operand) +
                                frame.get<int32_t>(5 + 2 * operand));
    for (double &value : rows.subspan(
             lane % kSide * kDepth + lane / kSide * kStretch, kStretch))
      value *= scale;
  }
}

void emulator::runMfma(Machine &machine, const Site &site,
                       std::span<Thread *> lanes) {
  if (!checkWhole(machine, site, lanes))
    return;
  Thread &first = *lanes.front();
  auto [side, depth, aType, bType, sumType] =
      parseName(site.name, machine.target, *first.frame);
  if (!aType || !bType || !sumType || (side != 16 && side != 32))
    return machine.fail(site, first,
                        "runs " + site.name +
                            ", which the emulator does not know");

  size_t perLane = depth * side / lanes.size();
  std::vector<double> a(side * depth), b(side * depth);
  bool hasFormats = StringRef(site.name).ends_with("f8f6f4");
  if (hasFormats) {
    readScaled(lanes, 0, *aType, a);
    readScaled(lanes, 1, *bType, b);
  }
  if (hasFormats && !(site.zeros[6] && site.zeros[8])) {
    applyScales(lanes, 0, a);
    applyScales(lanes, 1, b);
  }
  for (size_t lane = 0; !hasFormats && lane < lanes.size(); ++lane) {
    size_t start = lane % side * depth + lane / side * perLane;
    decode(*aType, lanes[lane]->frame->operand(0),
           std::span(a).subspan(start, perLane));
    decode(*bType, lanes[lane]->frame->operand(1),
           std::span(b).subspan(start, perLane));
  }
  bool flushes = machine.target == "gfx90a" && aType->bytes == 2;
  if (double least = std::ldexp(1, 1 - aType->bias); flushes)
    for (double &value : llvm::concat<double>(a, b))
      value = std::abs(value) < least ? 0 : value;

  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t element = 0; element < side * side / lanes.size(); ++element) {
      size_t group = lane / side, column = lane % side;
      size_t row = sumType->bytes == 8
                       ? 4 * element + group
                       : 8 * (element / 4) + 4 * group + element % 4;
      double product = 0;
      for (size_t k = 0; k < depth; ++k)
        product += a[row * depth + k] * b[column * depth + k];
      Frame &frame = *lanes[lane]->frame;
      size_t offset = element * sumType->bytes;
      getAccumulator (*sumType)(frame.operand(2) + offset,
                                frame.result() + offset, product, flushes);
    }
  machine.matrixFlops += static_cast<int64_t>(2 * side * side * depth);
}

/// The operands are four registers of A, two of B and four of C.
void emulator::runMma(Machine &machine, const Site &site,
                      std::span<Thread *> lanes) {
  if (!checkWhole(machine, site, lanes))
    return;
  auto [input, sum] =
      llvm::StringSwitch<std::pair<StringRef, StringRef>>(site.name)
          .Case("mma.m16n8k32.row.col.s8", {"i8", "i32"})
          .Case("mma.m16n8k16.row.col.bf16", {"bf16", "f32"})
          .Case("mma.m16n8k16.row.col.f32.f32", {"f16", "f32"})

          .Default({});
  const ElementType *type = ElementType::find(input),
                    *sumType = ElementType::find(sum);
  if (!type)
    return machine.fail(site, *lanes.front(),
                        "runs " + site.name +
                            ", which the emulator does not know");

  size_t perRegister = 4 / type->bytes, depth = 8 * perRegister;
  std::array<std::array<double, 32>, 16> a{}, b{};
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    auto load = [&](size_t operand, std::span<double> row, size_t half) {
      decode(*type, lanes[lane]->frame->operand(operand),
             row.subspan((4 * half + lane % 4) * perRegister, perRegister));
    };
    for (size_t half : {0, 1}) {
      load(2 * half, a[lane / 4], half);
      load(2 * half + 1, a[lane / 4 + 8], half);
      load(4 + half, b[lane / 4], half);
    }
  }
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t element = 0; element < 4; ++element) {
      size_t row = lane / 4 + element / 2 * 8,
             column = lane % 4 * 2 + element % 2;
      double product = 0;
      for (size_t k = 0; k < depth; ++k)
        product += a[row][k] * b[column][k];
      Frame &frame = *lanes[lane]->frame;
      getAccumulator (*sumType)(frame.operand(6 + element),
                                frame.result() + element * sumType->bytes,
                                product, /*flushes=*/false);
    }
  machine.matrixFlops += static_cast<int64_t>(depth * 2 * 16 * 8);
}

/// Decodes rows of an operand of `wgmma` from `first` on, each of 32 bytes of
/// K.
static bool readTile(Machine &machine, const Site &site, Thread &thread,
                     uint64_t descriptor, bool isTransposed,
                     const ElementType &type, size_t first,
                     std::span<std::array<double, 32>> rows) {
  constexpr uint32_t kLine = 128, kChunk = 16, kDepthBytes = 32;
  auto getField = [&](int bit) {
    return static_cast<uint32_t>(descriptor >> bit & 0x3FFF) * kChunk;
  };
  if (descriptor >> 62 != 1) {
    machine.fail(site, thread,
                 "uses a swizzle that the emulator does not know");
    return false;
  }
  uint32_t start = getField(0), panel = getField(16), eightLines = getField(32);
  size_t run = kChunk / type.bytes;
  for (size_t row = 0; row < rows.size(); row += isTransposed ? run : 1)
    for (size_t k = 0; k < kDepthBytes / type.bytes;
         k += isTransposed ? 1 : run) {
      size_t line = isTransposed ? k : first + row,
             along = (isTransposed ? first + row : k) * type.bytes;
      std::byte *chunk = machine.getShared(
          swizzleLine(start + along / kLine * panel + line / 8 * eightLines +
                          line % 8 * kLine + along % kLine,
                      kLine));
      if (!machine.check(site, thread,
                         {chunk, kChunk, kChunk, GlobalCounter,
                          /*isWrite=*/false,
                          /*isAsync=*/true, /*isBulk=*/true}))
        return false;
      std::array<double, kChunk> values;
      decode(type, chunk, std::span(values).first(run));
      for (size_t index = 0; index < run; ++index)
        (isTransposed ? rows[row + index][k] : rows[row][k + index]) =
            values[index];
    }
  return true;
}

static void readFragments(std::span<Thread *> lanes, const ElementType &type,
                          std::span<std::array<double, 32>> rows) {
  size_t run = 4 / type.bytes;
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t word = 0; word < 4; ++word) {
      auto bits = lanes[lane]->frame->get<std::array<std::byte, 4>>(1 + word);
      decode(type, bits.data(),
             std::span(rows[lane / 4 + word % 2 * 8])
                 .subspan((word / 2 * 4 + lane % 4) * run, run));
    }
}

/// Of fp8, each addend loses what is under 2^-13 of the largest.
static void addShortSum(std::byte *place, const std::array<double, 32> &row,
                        const std::array<double, 32> &column) {
  float sum = 0;
  std::memcpy(&sum, place, sizeof(sum));
  std::array<double, 33> addends{sum};
  std::ranges::transform(row, column, addends.begin() + 1, std::multiplies());
  double largest = 0, total = 0;
  for (double addend : addends)
    largest = std::max(largest, std::abs(addend));
  double unit =
      std::isnormal(largest) ? std::ldexp(1, std::ilogb(largest) - 13) : 1;
  for (double addend : addends)
    total += std::trunc(addend / unit) * unit;
  sum = static_cast<float>(total);
  std::memcpy(place, &sum, sizeof(sum));
}

/// The operands are the address of the sums, A's descriptor or its four
/// registers, and B's descriptor. Each wave makes its own 16 rows.
void emulator::runWgmma(Machine &machine, const Site &site,
                        std::span<Thread *> lanes) {
  Thread &thread = *lanes[kMultiplyingLane];
  if (!thread.hasWgmmaFence)
    return machine.fail(
        site, thread, "runs wgmma, but the fence for its registers is missing");
  // As in wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16.
  SmallVector<StringRef> parts;
  StringRef(site.name).split(parts, '.');
  size_t columns = 0;
  parts[4].drop_front(strlen("m64n")).consumeInteger(10, columns);
  bool isInteger = parts[5] == "s32";
  auto getType = [&](size_t operand) -> const ElementType & {
    return *ElementType::find(llvm::StringSwitch<StringRef>(parts[6 + operand])
                                  .Cases({"s8", "u8"}, "i8")
                                  .Case("e4m3", "f8E4M3FN")
                                  .Case("e5m2", "f8E5M2")
                                  .Default(parts[6 + operand]));
  };
  const ElementType &type = getType(0);
  // The text of 16-bit floats ends with whether A and B are transposed.
  StringRef flags = StringRef(site.message).take_back(strlen("0, 0;"));

  ++thread.progress[GlobalCounter].issued;
  std::vector<std::array<double, 32>> a(16), b(columns);
  bool isHeld = StringRef(site.message).count('{') == 2;
  for (auto [operand, rows] : {std::pair(0, &a), std::pair(1, &b)}) {
    if (isHeld && !operand)
      readFragments(lanes, type, *rows);
    else if (!readTile(machine, site, thread,
                       thread.frame->get<uint64_t>(isHeld ? 5 : 1 + operand),
                       type.bytes == 2 && flags[3 * operand] == '1',
                       getType(operand),
                       operand ? 0 : thread.getWave() % 4 * 16, *rows))
      return;
    if (parts[6 + operand] == "u8")
      for (std::array<double, 32> &row : *rows)
        for (double &value : row)
          value += value < 0 ? 256 : 0;
  }
  size_t depth = 32 / type.bytes;
  auto add = getAccumulator(*ElementType::find(isInteger ? "i32" : "f32"));
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    for (size_t index = 0; index < columns / 2; ++index) {
      const auto &row = a[lane / 4 + index / 2 % 2 * 8],
                 &column = b[index / 4 * 8 + lane % 4 * 2 + index % 2];
      std::byte *sum = lanes[lane]->frame->get<std::byte *>(0) + 4 * index;
      if (!isInteger && type.bytes == 1) {
        addShortSum(sum, row, column);
        continue;
      }
      add(sum, sum,
          std::inner_product(row.begin(), row.begin() + depth, column.begin(),
                             0.0),
          /*flushes=*/false);
    }
  machine.matrixFlops += static_cast<int64_t>(depth * 2 * 16 * columns);
}
