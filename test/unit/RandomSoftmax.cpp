// Attention and norms, in the spellings of front ends.

#include "Dice.h"
#include "ProgramWriter.h"
#include "RandomProgram.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::test;
using llvm::formatv;

namespace {
class SoftmaxGenerator : Dice {
public:
  using Dice::Dice;
  RandomProgram run();

private:
  Dim chooseDim(std::initializer_list<int64_t> sizes, StringRef symbol) {
    return {choose(sizes), oneIn(6) ? symbol.str() : ""};
  }
  /// Its dimensions are `loops` of `space`, at times in another order.
  Indexed addOperand(const Tensor &space, std::vector<size_t> loops,
                     const std::string &element);
  Tensor convert(const Tensor &tensor, const std::string &element);
  /// Along the last dimension.
  Indexed fold(const Tensor &tensor, StringRef op, StringRef start);
  Tensor addProduct(const Indexed &lhs, const Indexed &rhs,
                    const Indexed &result);

  Tensor addMask(const Tensor &scores);
  Tensor addChange(const Tensor &scores);
  Tensor addSoftmax(const Tensor &scores);
  Tensor addNorm(const Tensor &rows);
  Tensor addAttention();
  Tensor addRows();

  ProgramWriter writer;
  std::string type;
};
} // namespace

Indexed SoftmaxGenerator::addOperand(const Tensor &space,
                                     std::vector<size_t> loops,
                                     const std::string &element) {
  if (oneIn(3))
    loops = shuffle(loops);
  return {writer.addArgument(space.pick(loops), element), loops};
}

Tensor SoftmaxGenerator::convert(const Tensor &tensor,
                                 const std::string &element) {
  if (tensor.element == element)
    return tensor;
  return writer.addMap(tensor, element,
                       formatv("%y = arith.{0} %x0 : {1} to {2}",
                               element == "f32" ? "extf" : "truncf",
                               tensor.element, element));
}

Indexed SoftmaxGenerator::fold(const Tensor &tensor, StringRef op,
                               StringRef start) {
  size_t rank = tensor.dims.size();
  std::vector<size_t> kept = getIdentity(rank - 1);
  Tensor empty = writer.addEmpty(tensor.pick(kept), "f32");
  Tensor init =
      writer.add(empty.dims, "f32",
                 formatv("linalg.fill ins({0} : f32) outs({1} : {2}) -> ",
                         writer.addScalar("arith.constant " + start + " : f32"),
                         empty.name, empty.getType()));
  return {writer.addGeneric(Indexed{tensor, getIdentity(rank)}, {init, kept},
                            formatv("%y = arith.{0} %x0, %x1 : f32", op)),
          kept};
}

Tensor SoftmaxGenerator::addProduct(const Indexed &lhs, const Indexed &rhs,
                                    const Indexed &result) {
  std::string product = type == "f32" ? "%p = arith.mulf %x0, %x1 : f32"
                                      : formatv(R"(
    %l = arith.extf %x0 : {0} to f32
    %r = arith.extf %x1 : {0} to f32
    %p = arith.mulf %l, %r : f32)",
                                                type)
                                            .str();
  return writer.addGeneric(
      {lhs, rhs},
      {writer.addFill(result.tensor.pick(result.loops), "f32", 0),
       result.loops},
      product + "\n    %y = arith.addf %x2, %p : f32");
}

/// Compares a key's number with its query's. It may leave a row without a key.
Tensor SoftmaxGenerator::addMask(const Tensor &scores) {
  size_t rank = scores.dims.size();
  return writer.addMap(
      scores, "f32",
      formatv(R"(
    %i = linalg.index {0} : index
    %j = linalg.index {1} : index
    %shift = arith.constant {2} : index
    %limit = arith.addi %i, %shift : index
    %sees = arith.cmpi {3}, %j, %limit : index
    %no = arith.constant {4} : f32
    %y = arith.select %sees, %x0, %no : f32)",
              rank - 2, rank - 1, choose({0, 0, 1, 20, 70, -3, -40}),
              choose({"sle", "sle", "slt", "sge", "sgt", "ne"}),
              choose({"0xFF800000", "0xFF800000", "0xFF7FFFFF", "-10000.0"})));
}

Tensor SoftmaxGenerator::addChange(const Tensor &scores) {
  size_t rank = scores.dims.size();
  switch (below(7)) {
  case 0:
    return writer.addMap(scores, "f32",
                         formatv(R"(
    %c = arith.constant {0} : f32
    %y = arith.{1} %x0, %c : f32)",
                                 choose({"0.125", "0.3", "-2.0", "7.0"}),
                                 choose({"mulf", "divf"})));
  case 1:
    return writer.addMap(
        scores, "f32", "%y = arith.addf %x0, %x1 : f32",
        addOperand(scores, {below(rank - 1), rank - 1}, "f32"));
  case 2:
    return writer.addMap(scores, "f32", R"(
    %no = arith.constant -1.0e9 : f32
    %y = arith.select %x1, %x0, %no : f32)",
                         addOperand(scores, {rank - 2, rank - 1}, "i1"));
  case 3:
    return writer.addMap(scores, "f32", R"(
    %cap = arith.constant 5.0 : f32
    %small = arith.divf %x0, %cap : f32
    %t = math.tanh %small : f32
    %y = arith.mulf %t, %cap : f32)");
  default:
    return addMask(scores);
  }
}

Tensor SoftmaxGenerator::addSoftmax(const Tensor &scores) {
  if (oneIn(3))
    return writer.add(
        scores.dims, "f32",
        formatv("linalg.softmax dimension({0}) ins({1} : {2}) outs({3} : {2}) "
                "-> ",
                scores.dims.size() - 1, scores.name, scores.getType(),
                writer.addEmpty(scores.dims, "f32").name));
  Tensor shifted = writer.addMap(
      scores, "f32", "%y = arith.subf %x0, %x1 : f32",
      fold(scores, choose({"maximumf", "maxnumf"}), "0xFF800000"));
  Tensor powers = writer.addMap(shifted, "f32", "%y = math.exp %x0 : f32");
  return writer.addMap(powers, "f32", "%y = arith.divf %x0, %x1 : f32",
                       fold(powers, "addf", "0.0"));
}

Tensor SoftmaxGenerator::addNorm(const Tensor &rows) {
  Tensor centered = oneIn(2) ? rows
                             : writer.addMap(rows, "f32", R"(
    %share = arith.constant 0.015625 : f32
    %mean = arith.mulf %x1, %share : f32
    %y = arith.subf %x0, %mean : f32)",
                                             fold(rows, "addf", "0.0"));
  Tensor squares =
      writer.addMap(centered, "f32", "%y = arith.mulf %x0, %x0 : f32");
  return writer.addMap(centered, "f32", R"(
    %epsilon = arith.constant 1.0e-5 : f32
    %spread = arith.addf %x1, %epsilon : f32
    %scale = math.rsqrt %spread : f32
    %y = arith.mulf %x0, %scale : f32)",
                       fold(squares, "addf", "0.0"));
}

Tensor SoftmaxGenerator::addAttention() {
  // Key heads, the query heads of each, queries, keys, and a head's size.
  bool decodes = oneIn(5);
  Tensor space{"",
               "",
               {chooseDim({1, 2}, "heads"),
                {choose<int64_t>({1, 1, 2, 3})},
                decodes ? Dim{1} : chooseDim({5, 16, 33, 64, 130}, "queries"),
                decodes ? chooseDim({300, 1100}, "keys")
                        : chooseDim({7, 32, 64, 100, 130}, "keys"),
                {choose<int64_t>({8, 20, 32, 64, 64, 80, 128})}}};
  // On sm_90 a lane has no room for so long a row of f32.
  if (type == "f32" && space.dims.back().size == 128)
    space.dims.back() = {96};
  Indexed queries = addOperand(space, {0, 1, 2, 4}, type);
  Indexed keys = addOperand(space, {0, 3, 4}, type);
  Tensor scores = addProduct(queries, keys, {space, {0, 1, 2, 3}});
  if (oneIn(3))
    scores = convert(convert(scores, type), "f32");
  for (size_t left = below(4); left > 0; --left)
    scores = addChange(scores);
  Tensor weights = convert(addSoftmax(scores), type);
  if (oneIn(3))
    space.dims.back() = {choose<int64_t>({12, 48, 64, 256})};
  Indexed values = addOperand(space, {0, 3, 4}, type);
  return addProduct({weights, {0, 1, 2, 3}}, values,
                    {space, oneIn(2) ? std::vector<size_t>{0, 1, 2, 4}
                                     : std::vector<size_t>{2, 0, 1, 4}});
}

Tensor SoftmaxGenerator::addRows() {
  Tensor rows =
      convert(writer.addArgument({chooseDim({1, 3, 37}, "rows"),
                                  chooseDim({2, 24, 64, 777, 4096}, "columns")},
                                 type),
              "f32");
  for (size_t left = 1 + below(2); left > 0; --left) {
    if (oneIn(2))
      rows = writer.addMap(rows, "f32", "%y = arith.addf %x0, %x1 : f32",
                           addOperand(rows, {below(2)}, "f32"));
    rows = oneIn(2) ? addNorm(rows) : addSoftmax(rows);
  }
  return rows;
}

RandomProgram SoftmaxGenerator::run() {
  RandomProgram program;
  program.options.target = choose({"gfx90a", "gfx942", "gfx950", "sm_90"});
  program.options.emit = oneIn(16) ? Emit::Binary : Emit::Rocdl;
  writer.passing =
      choose({Passing::Tensors, Passing::Tensors, Passing::Buffers});
  type = choose({"f16", "f16", "bf16", "bf16", "f32"});
  bool isAttention = !oneIn(4);
  Tensor result = isAttention ? addAttention() : addRows();
  program.text = writer.finish(oneIn(4) ? result : convert(result, type),
                               /*reuses=*/oneIn(2));
  program.shapes = writer.getShapes();
  program.strategy = isAttention ? "attention" : "rows";
  return program;
}

RandomProgram RandomProgram::generateSoftmax(uint64_t seed) {
  return SoftmaxGenerator(seed).run();
}
