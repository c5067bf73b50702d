// Graphs of several kernels, in which any value may be used again.

#include "Dice.h"
#include "ProgramWriter.h"
#include "RandomProgram.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::test;
using llvm::formatv;

namespace {
/// A matrix of f32, perhaps with a unit dimension in front. Its elements are
/// quarters of at most `bound`, which keeps every sum exact.
struct Node {
  Tensor tensor;
  int64_t bound;

  Dim getRows() const { return tensor.dims.end()[-2]; }
  Dim getColumns() const { return tensor.dims.back(); }
};

class GraphGenerator : Dice {
public:
  using Dice::Dice;
  RandomProgram run();

private:
  /// The latest nodes are the likeliest.
  Node pick() {
    return nodes[std::max(below(nodes.size()), below(nodes.size()))];
  }
  Node find(const Dim &rows, const Dim &columns);
  Tensor map(ArrayRef<Tensor> inputs, const std::string &element,
             const Twine &body);
  Tensor withRank(const Tensor &tensor, size_t rank);
  Tensor toFactor(const Node &node);

  Node addProduct(const Node &lhs);
  Node addBinary(const Node &lhs, const Node &rhs);
  Node addNormalized(const Node &node);
  Node addTransposed(const Node &node);
  Node addRefolded(const Node &node);
  Node addHalves(const Node &node);
  Node addNext();

  ProgramWriter writer;
  std::vector<Dim> sizes;
  std::vector<Node> nodes;
};
} // namespace

/// A node of this shape, which may be a new argument.
Node GraphGenerator::find(const Dim &rows, const Dim &columns) {
  for (size_t index : shuffle(getIdentity(nodes.size())))
    if (nodes[index].getRows() == rows &&
        nodes[index].getColumns() == columns && !oneIn(3))
      return nodes[index];
  return nodes.emplace_back(writer.addArgument({rows, columns}, "f32"), 1);
}

Tensor GraphGenerator::map(ArrayRef<Tensor> inputs, const std::string &element,
                           const Twine &body) {
  const std::vector<Dim> &dims = inputs.front().dims;
  std::vector<size_t> loops = getIdentity(dims.size());
  std::vector<Indexed> indexed;
  for (const Tensor &input : inputs)
    indexed.push_back(
        {input, {loops.end() - std::ssize(input.dims), loops.end()}});
  return writer.addGeneric(indexed, {writer.addEmpty(dims, element), loops},
                           body);
}

Tensor GraphGenerator::withRank(const Tensor &tensor, size_t rank) {
  if (tensor.dims.size() == rank)
    return tensor;
  if (rank == 2)
    return writer.addCollapsed(tensor, 0);
  return writer.addExpanded(tensor, 0, {1}, tensor.dims.front());
}

/// Small integers in f16, each of which depends on all of its source.
Tensor GraphGenerator::toFactor(const Node &node) {
  return withRank(map(node.tensor, "f16", R"(
    %four = arith.constant 4.0 : f32
    %c5 = arith.constant 5 : i32
    %whole = arith.mulf %x0, %four : f32
    %i = arith.fptosi %whole : f32 to i32
    %rest = arith.remsi %i, %c5 : i32
    %y = arith.sitofp %rest : i32 to f16)"),
                  2);
}

Node GraphGenerator::addProduct(const Node &lhs) {
  Dim depth = lhs.getColumns(), columns = sizes[below(sizes.size())];
  std::vector<size_t> loops =
      oneIn(2) ? std::vector<size_t>{2, 1} : std::vector<size_t>{1, 2};
  Tensor space{"", "", {lhs.getRows(), columns, depth}};
  std::vector<Dim> dims = space.pick(loops);
  Tensor left = toFactor(lhs);
  Tensor right = oneIn(2) ? writer.addArgument(dims, "f16")
                          : toFactor(find(dims[0], dims[1]));
  Tensor product = writer.addGeneric(
      {{left, {0, 2}}, {right, loops}},
      {writer.addFill(space.pick({0, 1}), "f32", 0), {0, 1}}, R"(
    %l = arith.extf %x0 : f16 to f32
    %r = arith.extf %x1 : f16 to f32
    %p = arith.mulf %l, %r : f32
    %y = arith.addf %x2, %p : f32)");
  return {withRank(product, lhs.tensor.dims.size()), 16 * depth.size};
}

Node GraphGenerator::addBinary(const Node &lhs, const Node &rhs) {
  Tensor other = withRank(rhs.tensor, lhs.tensor.dims.size());
  return {map({lhs.tensor, other}, "f32",
              formatv("%y = arith.{0} %x0, %x1 : f32",
                      choose({"addf", "subf", "maximumf"}))),
          lhs.bound + rhs.bound};
}

Node GraphGenerator::addNormalized(const Node &node) {
  std::vector<size_t> all = getIdentity(node.tensor.dims.size()), kept = all;
  kept.erase(kept.end() - (oneIn(4) ? 2 : 1));
  Tensor maximum = writer.addGeneric(
      Indexed{node.tensor, all},
      {writer.addFill(node.tensor.pick(kept), "f32", -1), kept},
      "%y = arith.maximumf %x0, %x1 : f32");
  return {writer.addGeneric({{node.tensor, all}, {maximum, kept}},
                            {writer.addEmpty(node.tensor.dims, "f32"), all},
                            "%y = arith.subf %x0, %x1 : f32"),
          2 * node.bound};
}

Node GraphGenerator::addTransposed(const Node &node) {
  std::vector<size_t> all = getIdentity(node.tensor.dims.size()), swapped = all;
  std::swap(swapped.end()[-1], swapped.end()[-2]);
  return {writer.addGeneric(
              Indexed{node.tensor, swapped},
              {writer.addEmpty(node.tensor.pick(swapped), "f32"), all},
              "%y = arith.negf %x0 : f32"),
          node.bound};
}

/// Splits the columns into heads, works on those, and joins them with the
/// columns again or with the rows.
Node GraphGenerator::addRefolded(const Node &node) {
  Tensor heads = writer.addExpanded(withRank(node.tensor, 2), 1, {2},
                                    {node.getColumns().size / 2});
  if (oneIn(2))
    heads = map({heads, writer.addArgument({heads.dims.back()}, "f32")}, "f32",
                "%y = arith.addf %x0, %x1 : f32");
  return {writer.addCollapsed(heads, heads.isStatic() && oneIn(2) ? 0 : 1),
          node.bound + 1};
}

Node GraphGenerator::addHalves(const Node &node) {
  size_t last = node.tensor.dims.size() - 1;
  int64_t half = node.getColumns().size / 2;
  Node first{writer.addPart(node.tensor, last, 0, half), node.bound};
  Node second{writer.addPart(node.tensor, last, half, half), node.bound};
  return addBinary(first, second);
}

Node GraphGenerator::addNext() {
  constexpr int64_t kMaxBound = 1 << 18;
  Node node = pick();
  bool splits =
      node.getColumns().symbol.empty() && node.getColumns().size % 2 == 0;
  switch (node.bound > kMaxBound ? 0 : below(splits ? 12 : 10)) {
  case 0:
  case 1:
  case 2:
  case 3:
    return addProduct(node);
  case 4:
  case 5:
    return addBinary(node, find(node.getRows(), node.getColumns()));
  case 6:
    return addNormalized(node);
  case 7:
    return addTransposed(node);
  case 8:
    return {withRank(node.tensor, 5 - node.tensor.dims.size()), node.bound};
  case 9:
    // So dear that it is worth storing.
    return {map(node.tensor, "f32", R"(
    %c = arith.constant 3.25 : f32
    %y = arith.remf %x0, %c : f32)"),
            node.bound};
  case 10:
    return addRefolded(node);
  default:
    return addHalves(node);
  }
}

RandomProgram GraphGenerator::run() {
  RandomProgram program;
  program.options.target = choose({"gfx90a", "gfx942", "gfx950", "sm_90"});
  program.options.emit = oneIn(16) ? Emit::Binary : Emit::Rocdl;
  writer.passing = choose({Passing::Tensors, Passing::Buffers, Passing::Buffers,
                           Passing::StridedBuffers});
  // Few sizes, so that values often fit together.
  for (size_t left = 1 + below(3); left > 0; --left)
    sizes.push_back({choose<int64_t>({1, 6, 16, 17, 32, 40, 64, 128}),
                     oneIn(8) ? formatv("size{0}", left).str() : ""});
  for (const Dim &size : sizes)
    find(size, sizes[below(sizes.size())]);

  SmallVector<Tensor> results;
  for (size_t left = 3 + below(8); left > 0; --left) {
    Node node = addNext();
    nodes.push_back(node);
    if (left > 1 && !oneIn(3))
      continue;
    // What is written now may replace what later ops still read.
    if (writer.passing == Passing::Tensors || oneIn(4))
      results.push_back(node.tensor);
    else
      writer.addWrite(withRank(node.tensor, 2), /*reuses=*/!oneIn(4));
  }
  program.text = writer.finish(results, oneIn(2));
  program.shapes = writer.getShapes();
  return program;
}

RandomProgram RandomProgram::generateGraph(uint64_t seed) {
  return GraphGenerator(seed).run();
}
