// Convolutions of any layout, stride, dilation, padding and grouping.

#include "Dice.h"
#include "RandomProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf::test;
using llvm::formatv;

namespace {
/// A dimension of an operand.
struct Axis {
  std::string index;
  int64_t size, padding = 0;
};
using Axes = std::vector<Axis>;
} // namespace

static std::string list(const Axes &axes, StringRef separator,
                        function_ref<std::string(const Axis &)> spell) {
  return llvm::join(llvm::map_range(axes, spell), separator);
}

static Axes join(std::initializer_list<Axes> parts) {
  Axes all;
  for (const Axes &part : parts)
    llvm::append_range(all, part);
  return all;
}

RandomProgram RandomProgram::generateConvolution(uint64_t seed) {
  Dice dice(seed);
  RandomProgram program;
  program.options.target = dice.choose({"gfx90a", "gfx942", "gfx950", "sm_90"});
  program.options.emit = dice.oneIn(8) ? Emit::Binary : Emit::Rocdl;
  program.options.streamK = dice.choose({"", "", "", "", "5"});
  if (program.options.streamK.empty())
    program.options.splitK = dice.choose({"", "", "", "3"});
  program.options.tile = dice.choose({"", "", "", "64x64x64"});
  std::string element = dice.choose({"f16", "f16", "bf16", "f32", "i8"}),
              sum = element == "i8" ? "i32" : "f32";

  Axes batch{{"n", dice.choose<int64_t>({1, 2, 3})}}, groups, pixels, taps,
      window;
  Axes channels{{"c", dice.choose<int64_t>({1, 3, 16, 24, 64, 64, 72})}},
      features{{"f", dice.choose<int64_t>({1, 16, 40, 64})}};
  if (dice.oneIn(4))
    groups.push_back({"g", 2});
  for (size_t dim : llvm::seq(dice.choose<size_t>({1, 2, 2, 2}))) {
    auto count = dice.choose<int64_t>({1, 5, 8, 12}),
         length = dice.choose<int64_t>({1, 1, 2, 3, 3}),
         stride = dice.choose<int64_t>({1, 1, 2}),
         dilation = dice.choose<int64_t>({1, 1, 2});
    int64_t span = (count - 1) * stride + (length - 1) * dilation + 1;
    int64_t padding =
        std::min(dice.choose<int64_t>({0, 1, 1, 2}), (span - 1) / 2);
    pixels.push_back({formatv("p{0}", dim), count});
    taps.push_back({formatv("r{0}", dim), length});
    window.push_back({formatv("p{0} * {1} + r{0} * {2}", dim, stride, dilation),
                      span - 2 * padding + dice.oneIn(4), padding});
  }
  bool isChannelsLast = dice.oneIn(2), isBatchOpen = dice.oneIn(5);
  Axes image = isChannelsLast ? join({batch, window, groups, channels})
                              : join({batch, groups, channels, window});
  Axes result = isChannelsLast ? join({batch, pixels, groups, features})
                               : join({batch, groups, features, pixels});
  Axes filter = dice.choose({join({groups, features, channels, taps}),
                             join({groups, features, taps, channels}),
                             join({taps, groups, channels, features})});
  Axes reductions = join({channels, taps}), loops = join({result, reductions});

  auto getIndex = [](const Axis &axis) { return axis.index; };
  auto getMap = [&](const Axes &axes) {
    return "affine_map<(" + list(loops, ", ", getIndex) + ") -> (" +
           list(axes, ", ", getIndex) + ")>";
  };
  auto getType = [&](const Axes &axes, const std::string &type, bool isPadded) {
    return "tensor<" +
           list(axes, "x",
                [&](const Axis &axis) {
                  return axis.index == "n" && isBatchOpen
                             ? "?"
                             : std::to_string(
                                   axis.size +
                                   (isPadded ? 2 * axis.padding : 0));
                }) +
           "x" + type + ">";
  };
  std::string padding = list(image, ", ", [](const Axis &axis) {
    return std::to_string(axis.padding);
  });
  bool isInteger = element == "i8";
  auto widen = [&](StringRef name) -> std::string {
    return formatv("arith.{0} %{1} : {2} to {3}",
                   isInteger        ? "extsi"
                   : element == sum ? "bitcast"
                                    : "extf",
                   name, element, sum);
  };
  program.text = formatv(
      R"(
!image = {0}
!padded = {1}
!filter = {2}
!result = {3}
func.func @main(%x: !image, %w: !filter, %start: !result, %skip: !result) -> !result {{
  %filler = arith.constant {4} : {5}
  %padded = tensor.pad %x low[{6}] high[{6}] {{
  ^bb0({7}):
    tensor.yield %filler : {5}
  } : !image to !padded
  %sums = linalg.generic {{indexing_maps = [{8}, {9}, {10}], iterator_types = [{11}, {12}]}
      ins(%padded, %w : !padded, !filter) outs(%start : !result) {{
  ^bb0(%a: {5}, %b: {5}, %sum: {13}):
    %left = {14}
    %right = {15}
    %product = arith.mul{16} %left, %right : {13}
    %next = arith.add{16} %sum, %product : {13}
    linalg.yield %next : {13}
  } -> !result
  %y = arith.add{16} %sums, %skip : !result
  return %y : !result
})",
      getType(image, element, false), getType(image, element, true),
      getType(filter, element, false), getType(result, sum, false),
      std::string(dice.oneIn(8) ? "1" : "0") + (isInteger ? "" : ".0"), element,
      padding,
      list(image, ", ",
           [](const Axis &axis) {
             return "%at_" + axis.index.substr(0, 2) + ": index";
           }),
      getMap(image), getMap(filter), getMap(result),
      list(result, ", ", [](const Axis &) { return R"("parallel")"; }),
      list(reductions, ", ", [](const Axis &) { return R"("reduction")"; }),
      sum, widen("a"), widen("b"), isInteger ? "i" : "f");
  for (const Axes &axes : {image, filter, result, result})
    program.shapes +=
        list(axes, "x",
             [](const Axis &axis) { return std::to_string(axis.size); }) +
        " ";
  return program;
}
