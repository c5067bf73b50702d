// Products of quantized factors, in many formats and spellings.

#include "Dice.h"
#include "ProgramWriter.h"
#include "RandomProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::test;
using llvm::formatv;

namespace {
/// The loops of a product. K is stretches of so many elements.
enum Loop : uint8_t { Batch, Row, Column, Stretch, Element };

class QuantizedGenerator : Dice {
public:
  using Dice::Dice;
  RandomProgram run();

private:
  Dim chooseDim(std::initializer_list<int64_t> sizes, StringRef symbol) {
    return {choose(sizes), oneIn(8) ? symbol.str() : ""};
  }
  Tensor convert(const Tensor &tensor, const std::string &element,
                 bool isUnsigned = false);
  Tensor addNibbles(std::vector<Dim> dims, const std::string &format);
  Tensor addGathered(const std::vector<Dim> &dims, const std::string &element);
  Indexed addCodes(Loop side, const std::string &format);
  Indexed addSteady(const Indexed &codes, const std::string &element);
  Indexed addFactor(Loop side, const std::string &format);
  Tensor addProduct(std::array<Indexed, 2> factors,
                    const std::vector<size_t> &loops);
  Tensor addScaledSums(const std::array<Indexed, 2> &factors,
                       std::vector<size_t> loops);

  ProgramWriter writer;
  Tensor space;
  /// What factors are dequantized to.
  std::string type;
  bool hasBatch = false, scalesFirst = true;
};
} // namespace

static int getBits(StringRef element) {
  int bits = 0;
  element.drop_until(llvm::isDigit).consumeInteger(10, bits);
  return bits;
}

Tensor QuantizedGenerator::convert(const Tensor &tensor,
                                   const std::string &element,
                                   bool isUnsigned) {
  if (tensor.element == element)
    return tensor;
  std::string op =
      getBits(element) > getBits(tensor.element) ? "extf" : "truncf";
  if (tensor.element.front() == 'i' && element.front() == 'i')
    op = isUnsigned ? "extui" : "extsi";
  else if (tensor.element.front() == 'i')
    op = isUnsigned ? "uitofp" : "sitofp";
  return writer.addMap(
      tensor, element,
      formatv("%y = arith.{0} %x0 : {1} to {2}", op, tensor.element, element));
}

/// As PyTorch stacks the halves of bytes.
Tensor QuantizedGenerator::addNibbles(std::vector<Dim> dims,
                                      const std::string &format) {
  dims.back().size /= 2;
  Tensor bytes = writer.addArgument(dims, "i8");
  std::array<Tensor, 2> halves;
  bool isHighFirst = oneIn(2);
  for (auto [index, half] : llvm::enumerate(halves))
    half = writer.addExpanded(
        writer.addMap(bytes, format,
                      formatv(R"(
    %shift = arith.constant {0} : i8
    %moved = arith.shrsi %x0, %shift : i8
    %code = arith.trunci %moved : i8 to i4
    %y = arith.bitcast %code : i4 to {1})",
                              index == isHighFirst ? 0 : 4, format)),
        dims.size() - 1, dims.back(), {1});
  dims.push_back({2});
  return writer.addCollapsed(
      writer.add(dims, format,
                 formatv("tensor.concat dim({0}) {1}, {2} : ({3}, {3}) -> ",
                         dims.size() - 1, halves[0].name, halves[1].name,
                         halves[0].getType())),
      dims.size() - 2);
}

/// Its first dimension picks experts, or tokens.
Tensor QuantizedGenerator::addGathered(const std::vector<Dim> &dims,
                                       const std::string &element) {
  std::vector<Dim> whole = dims;
  whole.front() = {3};
  Tensor table = writer.addArgument(whole, element);
  std::string body = R"(
    %count = arith.constant 3 : i32
    %pick = arith.remui %x0, %count : i32
    %i0 = arith.index_cast %pick : i32 to index
)",
              indices = "%i0";
  for (size_t dim = 1; dim < dims.size(); ++dim) {
    body += formatv("    %i{0} = linalg.index {0} : index\n", dim);
    indices += formatv(", %i{0}", dim);
  }
  Indexed picks{writer.addArgument({dims.front()}, "i32"), {0}};
  return writer.addGeneric(
      picks, {writer.addEmpty(dims, element), getIdentity(dims.size())},
      body + formatv("    %y = tensor.extract {0}[{1}] : {2}", table.name,
                     indices, table.getType()));
}

Indexed QuantizedGenerator::addCodes(Loop side, const std::string &format) {
  std::vector<size_t> loops{side, Stretch, Element};
  if (oneIn(6))
    loops = {Stretch, Element, side};
  if (hasBatch)
    loops.insert(loops.begin(), Batch);
  std::vector<Dim> dims = space.pick(loops);
  if (getBits(format) == 4 && loops.back() == Element && oneIn(2))
    return {addNibbles(dims, format), loops};
  return {oneIn(6) ? addGathered(dims, format)
                   : writer.addArgument(dims, format),
          loops};
}

/// One for all of the codes, for each row, or for each stretch.
Indexed QuantizedGenerator::addSteady(const Indexed &codes,
                                      const std::string &element) {
  bool ofRows = !oneIn(4), ofStretches = oneIn(2);
  std::vector<size_t> dims;
  for (auto [dim, loop] : llvm::enumerate(codes.loops))
    if (loop == Stretch ? ofStretches : loop != Element && ofRows)
      dims.push_back(dim);
  if (oneIn(4))
    dims = shuffle(dims);
  return {writer.addArgument(codes.tensor.pick(dims), element), dims};
}

Indexed QuantizedGenerator::addFactor(Loop side, const std::string &format) {
  Indexed codes = addCodes(side, format);
  Tensor value = codes.tensor;
  bool isInteger = format.front() == 'i', isUnsigned = oneIn(2);
  if (getBits(format) > 8 || !scalesFirst)
    return {convert(value, type, isUnsigned), codes.loops};
  if (!isInteger && oneIn(2))
    return {
        writer.addMap(
            value, type,
            formatv("%y = arith.scaling_extf %x0, %x1 : {0}, f8E8M0FNU to {1}",
                    format, type),
            addSteady(codes, "f8E8M0FNU")),
        codes.loops};
  if (isInteger && oneIn(2)) {
    value = convert(value, "i32", std::exchange(isUnsigned, false));
    value =
        oneIn(2)
            ? writer.addMap(value, "i32",
                            formatv("%zero = arith.constant {0} : i32\n%y = "
                                    "arith.subi %x0, %zero : i32",
                                    choose({8, 3, -5, 128})))
            : writer.addMap(value, "i32",
                            "%zero = arith.extsi %x1 : i8 to i32\n%y = "
                            "arith.subi %x0, %zero : i32",
                            addSteady(codes, "i8"));
  }
  value = convert(value, type, isUnsigned);
  for (size_t left = type == "i32" ? 0 : below(3); left > 0; --left)
    value = writer.addMap(
        value, type,
        formatv("%y = arith.{0} %x0, %x1 : {1}",
                choose({"mulf", "mulf", "mulf", "addf", "subf"}), type),
        addSteady(codes, type));
  return {value, codes.loops};
}

Tensor QuantizedGenerator::addProduct(std::array<Indexed, 2> factors,
                                      const std::vector<size_t> &loops) {
  bool joins = !llvm::is_contained(loops, Stretch) &&
               space.dims[Stretch].symbol.empty() && oneIn(2);
  std::string sum = type == "i32" ? type : "f32";
  for (Indexed &factor : factors) {
    if (auto first = llvm::find(factor.loops, Stretch); joins) {
      factor.tensor =
          writer.addCollapsed(factor.tensor, first - factor.loops.begin());
      factor.loops.erase(first + 1);
    }
    factor.tensor = convert(factor.tensor, sum);
  }
  Indexed init{oneIn(4) && scalesFirst
                   ? writer.addArgument(space.pick(loops), sum)
                   : writer.addFill(space.pick(loops), sum, 0),
               loops};
  for (Indexed *operand : {&factors[0], &factors[1], &init})
    for (size_t &loop : operand->loops)
      loop -= hasBatch ? 0 : 1;
  return writer.addGeneric(
      factors, init,
      formatv(
          "%p = arith.mul{0} %x0, %x1 : {1}\n%y = arith.add{0} %x2, %p : {1}",
          sum.front(), sum));
}

/// A second reduction scales the sum of each stretch.
Tensor QuantizedGenerator::addScaledSums(const std::array<Indexed, 2> &factors,
                                         std::vector<size_t> loops) {
  Tensor init = writer.addFill(space.pick(loops), "f32", 0);
  loops.push_back(Stretch);
  size_t last = loops.size() - 1;
  std::vector<Indexed> inputs{
      {addProduct(factors, loops), getIdentity(loops.size())}};
  for (size_t side : {last - 2, last - 1})
    inputs.push_back(
        {writer.addArgument(inputs[0].tensor.pick({side, last}), "f32"),
         {side, last}});
  return writer.addGeneric(inputs, {init, getIdentity(last)}, R"(
    %once = arith.mulf %x0, %x1 : f32
    %twice = arith.mulf %once, %x2 : f32
    %y = arith.addf %x3, %twice : f32)");
}

RandomProgram QuantizedGenerator::run() {
  RandomProgram program{.isExact = false};
  program.options.target =
      choose({"gfx90a", "gfx942", "gfx950", "gfx950", "sm_90", "sm_90"});
  program.options.emit = oneIn(8) ? Emit::Binary : Emit::Rocdl;
  if (oneIn(6))
    program.options.splitK = "2";
  if (oneIn(10))
    program.options.strategy = "reduce";
  hasBatch = oneIn(5);
  space.dims = {{2},
                chooseDim({1, 5, 16, 64, 70, 128}, "rows"),
                chooseDim({16, 40, 64, 128}, "columns"),
                chooseDim({1, 2, 4, 5, 8, 16}, "stretches"),
                {choose<int64_t>({6, 16, 32, 32, 32, 48, 64, 128, 128})}};
  type = choose({"f32", "f32", "f32", "f16", "bf16", "bf16", "i32"});
  auto chooseFormat = [&] {
    return type == "i32"
               ? choose({"i8", "i8", "i4"})
               : choose({"i8", "i4", "i4", "f4E2M1FN", "f4E2M1FN", "f8E4M3FN",
                         "f8E4M3FN", "f8E5M2", "f8E4M3FNUZ"});
  };
  std::string weights = chooseFormat(),
              inputs = oneIn(2) ? weights : chooseFormat();
  if (type != "i32" && oneIn(3))
    inputs = type == "f32" ? choose({"f16", "bf16"}) : type;
  scalesFirst = type == "i32" || !oneIn(8);
  std::array factors{addFactor(Row, inputs), addFactor(Column, weights)};

  std::vector<size_t> loops = oneIn(6) ? std::vector<size_t>{Column, Row}
                                       : std::vector<size_t>{Row, Column};
  if (hasBatch)
    loops.insert(loops.begin(), Batch);
  Tensor result =
      scalesFirst ? addProduct(factors, loops) : addScaledSums(factors, loops);
  if (type != "i32")
    result = convert(result, choose({"f32", "bf16", "bf16"}));
  if (Dim last = result.dims.back(); result.element == "f32" &&
                                     last.symbol.empty() &&
                                     last.size % 2 == 0 && oneIn(3))
    result = convert(result, choose({"f4E2M1FN", "f4E2M1FN", "f8E5M2"}));
  program.text = writer.finish(result, /*reuses=*/false);
  program.shapes = writer.getShapes();
  return program;
}

RandomProgram RandomProgram::generateQuantized(uint64_t seed) {
  return QuantizedGenerator(seed).run();
}
