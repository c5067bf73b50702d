// MFMA, from the instruction's name and the layouts in AMD's documents.

#include "Emulator/Machine.h"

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
static void accumulate(Frame &frame, size_t element, double product,
                       bool flushes) {
  T sum;
  std::memcpy(&sum, frame.operand(2) + element * sizeof(T), sizeof(T));
  if constexpr (std::is_integral_v<T>) {
    sum += static_cast<T>(static_cast<int64_t>(product));
  } else {
    sum = static_cast<T>(sum + product);
    if (flushes && std::fpclassify(sum) == FP_SUBNORMAL)
      sum = std::copysign(T{0}, sum);
  }
  std::memcpy(frame.result() + element * sizeof(T), &sum, sizeof(T));
}

void mlir::pcf::emulator::runMatrixInstruction(Machine &machine,
                                               const Site &site,
                                               std::span<Thread *> lanes) {
  Thread &first =
      **llvm::find_if(lanes, [](Thread *lane) { return lane != nullptr; });
  if (llvm::is_contained(lanes, nullptr))
    return machine.fail(
        site, first, "runs a matrix instruction without the rest of its wave");
  auto [side, depth, aType, bType, sumType] =
      parseName(site.name, machine.target, *first.frame);
  if (!aType || !bType || !sumType || (side != 16 && side != 32))
    return machine.fail(site, first,
                        "runs " + site.name +
                            ", which the emulator does not know");

  size_t perLane = depth * side / kLanes;
  std::vector<double> a(side * depth), b(side * depth);
  for (size_t lane = 0; lane < kLanes; ++lane) {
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

  for (size_t lane = 0; lane < kLanes; ++lane)
    for (size_t element = 0; element < side * side / kLanes; ++element) {
      size_t group = lane / side, column = lane % side;
      size_t row = sumType->bytes == 8
                       ? 4 * element + group
                       : 8 * (element / 4) + 4 * group + element % 4;
      double product = 0;
      for (size_t k = 0; k < depth; ++k)
        product += a[row * depth + k] * b[column * depth + k];
      auto add = sumType->bytes == 8 ? accumulate<double> : accumulate<float>;
      (sumType->isFloat() ? add : accumulate<uint32_t>)(*lanes[lane]->frame,
                                                        element, product,
                                                        flushes);
    }
  machine.matrixFlops += static_cast<int64_t>(2 * side * side * depth);
}
