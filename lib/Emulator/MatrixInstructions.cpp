// MFMA and mma.sync, from the instruction's name and the layouts in the
// vendors' documents.

#include "Emulator/Handlers.h"

#include <cmath>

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
    a = frame.get<int32_t>(3) ? "bf8" : "fp8";
    b = frame.get<int32_t>(4) ? "bf8" : "fp8";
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
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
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
