#include "RandomProgram.h"

#include "ProgramWriter.h"
#include "RandomTiling.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::pcf;
using namespace mlir::pcf::test;
using llvm::formatv;

namespace {
struct Types {
  std::string lhs, rhs, sum;
};

class Generator : Dice {
public:
  Generator(uint64_t seed, bool isForced, bool hasRoles)
      : Dice(seed), isForced(isForced), hasRoles(hasRoles) {}

  RandomProgram run();

private:
  std::vector<size_t> addLoops(size_t count,
                               std::initializer_list<int64_t> sizes);

  Tensor addOperand(const std::vector<Dim> &dims, const std::string &element,
                    int depth = 0);
  using Numbers = SmallVector<int64_t>;
  void addDroppedDims(std::vector<Dim> &whole, Numbers &offsets, Numbers &sizes,
                      Numbers &strides);
  Tensor addSliced(const std::vector<Dim> &dims, const std::string &element,
                   int depth);
  Tensor addJoined(const std::vector<Dim> &dims, const std::string &element,
                   int depth);
  Tensor addGathered(const std::vector<Dim> &dims, const std::string &element);
  Tensor addElementwise(ArrayRef<Indexed> inputs, const std::string &element,
                        const Twine &body);
  Tensor addContraction(const Indexed &lhs, const Indexed &rhs,
                        const Indexed &result, StringRef attributes);
  Tensor addSteps(const Indexed &lhs, const Indexed &rhs, const Indexed &result,
                  size_t loop);
  Tensor addConsumer(const Tensor &value);
  Tensor addRearranged(const Tensor &value);

  bool isForced, hasRoles;
  ProgramWriter writer;
  Tensor space;
  std::array<bool, 2> isUnsigned{};
};
} // namespace

static bool isInteger(StringRef type) { return type.starts_with("i"); }

static std::string arithmetic(StringRef op, StringRef type, StringRef operands,
                              StringRef result = "%y") {
  return formatv("{0} = arith.{1}{2} {3} : {4}\n", result, op,
                 isInteger(type) ? 'i' : 'f', operands, type);
}

static std::string convert(StringRef result, StringRef value, StringRef from,
                           StringRef to, bool isUnsigned) {
  if (from == to)
    return formatv("{0} = arith.bitcast {1} : {2} to {2}\n", result, value, to);
  std::string op = "extf";
  if (isInteger(from))
    op = isInteger(to) ? std::string(isUnsigned ? "extui" : "extsi")
                       : std::string(isUnsigned ? "uitofp" : "sitofp");
  return formatv("{0} = arith.{1} {2} : {3} to {4}\n", result, op, value, from,
                 to);
}

static std::string list(ArrayRef<int64_t> numbers) {
  return formatv("[{0}]", llvm::iterator_range(numbers));
}

static SmallVector<int64_t> getSizes(ArrayRef<Dim> dims) {
  return llvm::map_to_vector(dims, std::mem_fn(&Dim::size));
}

static bool hasStaticElements(const Tensor &tensor) {
  return tensor.isStatic() && !llvm::is_contained(getSizes(tensor.dims), 0);
}

static std::vector<Dim> splitDim(std::vector<Dim> dims, size_t position,
                                 int64_t inner) {
  inner = std::gcd(dims[position].size, inner);
  dims[position].size /= inner;
  dims.insert(dims.begin() + static_cast<int64_t>(position) + 1, {inner});
  return dims;
}

/// The last loop gets one of `sizes`, and those before it small ones.
std::vector<size_t> Generator::addLoops(size_t count,
                                        std::initializer_list<int64_t> sizes) {
  std::vector<size_t> loops;
  for (size_t left = count; left > 0; --left) {
    Dim dim{left == 1 ? choose(sizes) : choose<int64_t>({1, 2, 3, 4})};
    if (oneIn(8))
      dim = {oneIn(12) ? 0 : dim.size, formatv("size{0}", space.dims.size())};
    else if (oneIn(60))
      dim.size = 0;
    loops.push_back(space.dims.size());
    space.dims.push_back(dim);
  }
  return loops;
}

Tensor Generator::addElementwise(ArrayRef<Indexed> inputs,
                                 const std::string &element,
                                 const Twine &body) {
  // The first input has every loop.
  const Indexed &first = inputs.front();
  std::vector<Dim> dims(first.loops.size());
  for (auto [loop, dim] : llvm::zip_equal(first.loops, first.tensor.dims))
    dims[loop] = dim;
  return writer.addGeneric(
      inputs, {writer.addEmpty(dims, element), getIdentity(dims.size())}, body);
}

//===----------------------------------------------------------------------===//
// Producers
//===----------------------------------------------------------------------===//

/// Gives the whole of a slice dimensions that its part lacks.
void Generator::addDroppedDims(std::vector<Dim> &whole, Numbers &offsets,
                               Numbers &sizes, Numbers &strides) {
  for (size_t left = choose({0, 0, 1, 2}); left > 0; --left) {
    auto place = static_cast<int64_t>(below(whole.size() + 1));
    int64_t size = choose({1, 2, 3});
    whole.insert(whole.begin() + place, {size});
    offsets.insert(offsets.begin() + place, static_cast<int64_t>(below(size)));
    sizes.insert(sizes.begin() + place, 1);
    strides.insert(strides.begin() + place, choose({1, 2, 3}));
  }
}

Tensor Generator::addSliced(const std::vector<Dim> &dims,
                            const std::string &element, int depth) {
  std::vector<Dim> larger = dims;
  SmallVector<int64_t> offsets, strides;
  for (Dim &dim : larger) {
    offsets.push_back(choose<int64_t>({0, 0, 1, 8}));
    strides.push_back(oneIn(5) ? 2 : 1);
    dim.size = offsets.back() + dim.size * strides.back() +
               choose<int64_t>({0, 0, 3, 8});
  }
  SmallVector<int64_t> sizes = getSizes(dims);
  addDroppedDims(larger, offsets, sizes, strides);
  Tensor source = addOperand(larger, element, depth);
  return writer.add(dims, element,
                    formatv("tensor.extract_slice {0}{1} {2} {3} : {4} to ",
                            source.name, list(offsets), list(sizes),
                            list(strides), source.getType()));
}

/// A pad or a concatenation.
Tensor Generator::addJoined(const std::vector<Dim> &dims,
                            const std::string &element, int depth) {
  size_t axis = below(dims.size());
  if (dims[axis].size < 2)
    return addOperand(dims, element, depth);
  std::vector<Dim> part = dims, rest = dims;
  // Upstream cannot bufferize every join with an empty part.
  part[axis].size = writer.passing < Passing::Buffers && oneIn(4)
                        ? choose<int64_t>({0, dims[axis].size})
                        : 1 + static_cast<int64_t>(below(dims[axis].size - 1));
  rest[axis].size -= part[axis].size;
  Tensor first = addOperand(part, element, depth);
  if (oneIn(2)) {
    Tensor second = addOperand(rest, element, depth);
    return writer.add(
        dims, element,
        formatv("tensor.concat dim({0}) {1}, {2} : ({3}, {4}) -> ", axis,
                first.name, second.name, first.getType(), second.getType()));
  }
  SmallVector<int64_t> low(dims.size()), high(dims.size());
  low[axis] = static_cast<int64_t>(below(rest[axis].size + 1));
  high[axis] = rest[axis].size - low[axis];
  std::string value = writer.addScalar(formatv(
      "arith.constant 1{0} : {1}", isInteger(element) ? "" : ".0", element));
  std::string indices = llvm::join(
      llvm::map_to_vector(
          getIdentity(dims.size()),
          [](size_t dim) { return formatv("%i{0}: index", dim).str(); }),
      ", ");
  return writer.add(dims, element,
                    formatv("tensor.pad {0} low{1} high{2} {{\n  ^bb0({3}):\n  "
                            "tensor.yield {4} : {5}\n  } : {6} to ",
                            first.name, list(low), list(high), indices, value,
                            element, first.getType()));
}

Tensor Generator::addGathered(const std::vector<Dim> &dims,
                              const std::string &element) {
  size_t axis = below(dims.size());
  std::vector<Dim> tableDims = dims;
  tableDims[axis] = {16};
  Tensor table = writer.addArgument(tableDims, element),
         indices = writer.addArgument({dims[axis]}, "i32");
  std::string body;
  SmallVector<std::string> names;
  for (size_t dim : getIdentity(dims.size())) {
    names.push_back(formatv("%i{0}", dim));
    body += names.back() +
            (dim == axis ? " = arith.index_cast %x0 : i32 to index\n"
                         : formatv(" = linalg.index {0} : index\n", dim).str());
  }
  body += formatv("%y = tensor.extract {0}[{1}] : {2}", table.name,
                  llvm::join(names, ", "), table.getType());
  return writer.addGeneric(
      Indexed{indices, {axis}},
      {writer.addEmpty(dims, element), getIdentity(dims.size())}, body);
}

Tensor Generator::addOperand(const std::vector<Dim> &dims,
                             const std::string &element, int depth) {
  Tensor like{"", element, dims};
  if (++depth > 2 || dims.empty() || !oneIn(3))
    return writer.addArgument(dims, element);
  switch (below(hasStaticElements(like) ? 7 : 3)) {
  case 0: {
    std::vector<size_t> order = shuffle(getIdentity(dims.size()));
    return addElementwise(
        Indexed{addOperand(like.pick(order), element, depth), order}, element,
        convert("%y", "%x0", element, element, false));
  }
  case 1:
    // This turns padding into ones.
    return addElementwise(
        Indexed{addOperand(dims, element, depth), getIdentity(dims.size())},
        element,
        formatv("%one = arith.constant 1{0} : {1}\n",
                isInteger(element) ? "" : ".0", element) +
            arithmetic("add", element, "%x0, %one"));
  case 2:
    return addGathered(dims, element);
  case 3:
    return addSliced(dims, element, depth);
  case 4: {
    size_t position = below(dims.size());
    Tensor source = addOperand(
        splitDim(dims, position, choose<int64_t>({4, 6, 8})), element, depth);
    return writer.addCollapsed(source, position);
  }
  default:
    return addJoined(dims, element, depth);
  }
}

//===----------------------------------------------------------------------===//
// The contraction and its consumers
//===----------------------------------------------------------------------===//

Tensor Generator::addContraction(const Indexed &lhs, const Indexed &rhs,
                                 const Indexed &result, StringRef attributes) {
  const std::string &sum = result.tensor.element;
  Tensor init = oneIn(4)
                    ? addOperand(result.tensor.dims, sum)
                    : writer.addFill(result.tensor.dims, sum, oneIn(4) ? 2 : 0);
  return writer.addGeneric(
      {lhs, rhs}, {init, result.loops},
      convert("%l", "%x0", lhs.tensor.element, sum, isUnsigned[0]) +
          convert("%r", "%x1", rhs.tensor.element, sum, isUnsigned[1]) +
          arithmetic("mul", sum, "%l, %r", "%p") +
          arithmetic("add", sum, "%x2, %p"),
      attributes);
}

/// The contraction in an `scf.for` along `loop`. Its body scales the terms by
/// something that depends on the step.
Tensor Generator::addSteps(const Indexed &lhs, const Indexed &rhs,
                           const Indexed &result, size_t loop) {
  const std::string &sum = result.tensor.element;
  int64_t size = space.dims[loop].size,
          step = std::gcd(size, choose({4, 8, 48}));
  Tensor init = writer.addFill(result.tensor.dims, sum, 0),
         scales = writer.addArgument({{size}}, sum);
  auto addIndex = [&](int64_t index) {
    return writer.addScalar(formatv("arith.constant {0} : index", index));
  };
  std::array bounds{addIndex(0), addIndex(size), addIndex(step)};
  Tensor whole = init;
  whole.name = writer.addScalar(formatv(
      "scf.for %k = {0} to {1} step {2} iter_args(%carried = {3}) -> ({4}) {{",
      bounds[0], bounds[1], bounds[2], init.name, init.getType()));
  init.name = "%carried";
  auto describeSlice = [&](Indexed &operand) {
    SmallVector<std::string> offsets;
    for (auto [dim, along] :
         llvm::zip_equal(operand.tensor.dims, operand.loops)) {
      offsets.push_back(along == loop ? "%k" : "0");
      dim.size = along == loop ? step : dim.size;
    }
    return formatv("[{0}] {1} {2}", llvm::join(offsets, ", "),
                   list(getSizes(operand.tensor.dims)),
                   list(Numbers(offsets.size(), 1)))
        .str();
  };
  auto addSlice = [&](Indexed operand) {
    std::string type = operand.tensor.getType(), slice = describeSlice(operand);
    operand.tensor = writer.add(operand.tensor.dims, operand.tensor.element,
                                formatv("tensor.extract_slice {0}{1} : {2} to ",
                                        operand.tensor.name, slice, type));
    return operand;
  };
  std::vector<Indexed> inputs{addSlice(lhs), addSlice(rhs)};
  Indexed part = addSlice({init, result.loops}), place{init, result.loops};
  std::string scale;
  switch (below(4)) {
  case 0:
    scale = convert("%s",
                    writer.addScalar(formatv("tensor.extract {0}[%k] : {1}",
                                             scales.name, scales.getType())),
                    sum, sum, false);
    break;
  case 1:
    scale = formatv(
        "%i = linalg.index {0} : index\n%s = tensor.extract {1}[%i] : {2}\n",
        loop, addSlice({scales, {loop}}).tensor.name,
        Tensor{"", sum, {{step}}}.getType());
    break;
  case 2:
    inputs.push_back(
        {writer.add({}, sum,
                    formatv("tensor.extract_slice {0}[%k] [1] [1] : {1} to ",
                            scales.name, scales.getType())),
         {}});
    scale = convert("%s", "%x2", sum, sum, false);
    break;
  default:
    scale =
        formatv(
            "%i = linalg.index {0} : index\n%j = arith.xori %i, %k : index\n"
            "%n = arith.index_cast %j : index to i2\n",
            loop)
            .str() +
        convert("%s", "%n", "i2", sum, false);
  }
  Tensor next = writer.addGeneric(
      inputs, part,
      scale + convert("%l", "%x0", lhs.tensor.element, sum, isUnsigned[0]) +
          convert("%r", "%x1", rhs.tensor.element, sum, isUnsigned[1]) +
          arithmetic("mul", sum, "%r, %s", "%q") +
          arithmetic("mul", sum, "%l, %q", "%p") +
          arithmetic("add", sum, formatv("%x{0}, %p", inputs.size()).str()));
  next =
      writer.add(init.dims, sum,
                 formatv("tensor.insert_slice {0} into %carried{1} : {2} into ",
                         next.name, describeSlice(place), next.getType()));
  writer.addLine("scf.yield " + next.name + " : " + next.getType() + "\n  }");
  return whole;
}

/// A part of `value`, or something larger that it is a part of.
Tensor Generator::addRearranged(const Tensor &value) {
  size_t axis = below(value.dims.size());
  std::vector<Dim> dims = value.dims;
  SmallVector<int64_t> offsets(dims.size(), 0), strides(dims.size(), 1);
  if (oneIn(3)) {
    for (auto [offset, dim] : llvm::zip_equal(offsets, dims)) {
      offset = std::min(choose<int64_t>({0, 0, 1, 8}), dim.size - 1);
      dim.size = std::max<int64_t>(dim.size - offset - choose({0, 3}), 1);
    }
    return writer.add(dims, value.element,
                      formatv("tensor.extract_slice {0}{1} {2} {3} : {4} to ",
                              value.name, list(offsets), list(getSizes(dims)),
                              list(strides), value.getType()));
  }
  if (oneIn(2)) {
    dims[axis].size = choose({0, 1, 8});
    Tensor other = addOperand(dims, value.element);
    dims[axis].size += value.dims[axis].size;
    return writer.add(
        dims, value.element,
        formatv("tensor.concat dim({0}) {1}, {2} : ({3}, {4}) -> ", axis,
                other.name, value.name, other.getType(), value.getType()));
  }
  offsets[axis] = choose({0, 3});
  strides[axis] = choose({1, 1, 2});
  dims[axis].size = offsets[axis] + dims[axis].size * strides[axis] + 1;
  SmallVector<int64_t> sizes = getSizes(value.dims);
  addDroppedDims(dims, offsets, sizes, strides);
  // Upstream's bufferization would confuse such a one with a dropped one.
  for (auto [size, stride] : llvm::zip_equal(sizes, strides))
    if (size == 1 && writer.passing >= Passing::Buffers &&
        llvm::is_contained(getSizes(value.dims), 1))
      stride = 1;
  return writer.add(
      dims, value.element,
      formatv("tensor.insert_slice {0} into {1}{2} {3} {4} : {5} into ",
              value.name, addOperand(dims, value.element).name, list(offsets),
              list(sizes), list(strides), value.getType()));
}

Tensor Generator::addConsumer(const Tensor &value) {
  const std::string &type = value.element;
  size_t rank = value.dims.size(), axis = below(rank);
  Indexed self{value, getIdentity(rank)};
  switch (below(hasStaticElements(value) ? 12 : 7)) {
  case 9:
  case 10:
  case 11:
    return addRearranged(value);
  case 0:
  case 1: {
    std::vector<size_t> loops =
        oneIn(3) ? shuffle(self.loops) : std::vector{axis};
    return addElementwise({self, {addOperand(value.pick(loops), type), loops}},
                          type, arithmetic("add", type, "%x0, %x1"));
  }
  case 2:
    return addElementwise(Indexed{value, shuffle(self.loops)}, type,
                          arithmetic("add", type, "%x0, %x0"));
  case 3:
    return addElementwise(
        self, type,
        formatv("%i = linalg.index {0} : index\n%j = linalg.index {1} : index\n"
                "%keep = arith.cmpi ule, %i, %j : index\n{2}%y = arith.select "
                "%keep, %x0, %twice : {3}",
                axis, below(rank),
                arithmetic("add", type, "%x0, %x0", "%twice"), type));
  case 4:
    if (isInteger(type))
      return addElementwise(
          {self, {writer.addFill(value.dims, type, 3), self.loops}}, type,
          "%y = arith.divsi %x0, %x1 : " + type);
    return addElementwise(
        self, type,
        formatv("%y = math.{0} %x0 : {1}", choose({"absf", "floor"}), type));
  case 5:
  case 6: {
    // A row's maximum, taken off the row.
    std::vector<size_t> kept = self.loops;
    llvm::erase(kept, axis);
    Tensor maximum = writer.addGeneric(
        self, {writer.addFill(value.pick(kept), type, -8), kept},
        formatv("%y = arith.{0} %x0, %x1 : {1}",
                isInteger(type) ? "maxsi" : "maximumf", type));
    return addElementwise({self, {maximum, kept}}, type,
                          arithmetic("sub", type, "%x0, %x1"));
  }
  case 7:
    if (axis + 1 < rank)
      return writer.addCollapsed(value, axis);
    [[fallthrough]];
  default: {
    std::vector<Dim> dims =
        splitDim(value.dims, axis, choose<int64_t>({4, 6, 16}));
    return writer.addExpanded(value, axis, dims[axis], dims[axis + 1]);
  }
  }
}

RandomProgram Generator::run() {
  RandomProgram program;
  program.options.target =
      choose({"gfx90a", "gfx942", "gfx950", "gfx950", "sm_90", "sm_90"});
  auto types = choose<Types>({{"f16", "f16", "f32"},
                              {"f16", "f16", "f32"},
                              {"f16", "f16", "f32"},
                              {"bf16", "bf16", "f32"},
                              {"f32", "f32", "f32"},
                              {"f64", "f64", "f64"},
                              {"i8", "i8", "i32"},
                              {"i8", "i8", "i32"},
                              {"f8E4M3FN", "f8E5M2", "f32"},
                              {"f8E5M2FNUZ", "f8E4M3FNUZ", "f32"},
                              {"f16", "bf16", "f32"},
                              {"i8", "f16", "f32"},
                              {"f8E4M3FN", "f16", "f32"},
                              {"i8", "i4", "i32"},
                              {"f16", "i4", "f32"},
                              {"i16", "i8", "i32"}});
  if (hasRoles) {
    program.options.target = "sm_90";
    if (types.lhs == "f32" || types.lhs == "f64" || types.lhs == "i16")
      types = {"bf16", "bf16", "f32"};
  }
  writer.passing = oneIn(2) ? Passing::Tensors
                            : choose({Passing::SlicesByIndex, Passing::Buffers,
                                      Passing::StridedBuffers});
  isUnsigned = {oneIn(2), oneIn(2)};

  bool isLarge = oneIn(hasRoles ? 2 : 10);
  std::initializer_list<int64_t> small{1, 2, 5, 16, 17, 24, 32, 48, 64, 70},
      large{128, 200, 256, 264};
  auto countLoops = [&] {
    return isLarge ? 1 : choose<size_t>({1, 1, 1, 1, 1, 1, 2, 2, 0});
  };
  std::vector<size_t> batch = addLoops(!isLarge && oneIn(4) ? 1 : 0, {1, 2, 3});
  std::vector<size_t> rows = addLoops(countLoops(), isLarge ? large : small);
  std::vector<size_t> columns =
      addLoops(std::max<size_t>(countLoops(), 1), isLarge ? large : small);
  size_t parallelLoops = space.dims.size();
  std::vector<size_t> depth =
      isLarge || !oneIn(4) ? addLoops(1, {1, 7, 16, 40, 64, 100, 128, 192, 264,
                                          320, isLarge ? 96 : 1100})
                           : addLoops(2, {3, 8, 20, 32, 64});
  auto order = [&](const std::vector<size_t> &first,
                   const std::vector<size_t> &second, size_t shuffleOneIn) {
    std::vector<size_t> loops = batch;
    llvm::append_range(loops, llvm::concat<const size_t>(first, second));
    return oneIn(shuffleOneIn) ? shuffle(loops) : loops;
  };
  auto addInput = [&](const std::vector<size_t> &loops,
                      const std::string &element) {
    return Indexed{addOperand(space.pick(loops), element), loops};
  };
  Indexed lhs = addInput(order(rows, depth, 2), types.lhs);
  Indexed rhs = addInput(order(columns, depth, 2), types.rhs);
  std::vector<size_t> loops = order(rows, columns, 4);
  Indexed result{{"", types.sum, space.pick(loops)}, loops};

  std::string plan = choose<std::string>(
      {"", "", "", "", "stages = 1", "stages = 2", "waves = [2, 4]",
       "waves = [3, 1]", "strategy = parallel", "strategy = reduce"});
  std::string tile =
      isLarge ? choose({"256x256x32", "256x256x64", "256x128x64", "128x128x64",
                        "192x160x32"})
              : choose({"", "", "", "16x16x16", "64x64x64", "48x80x32",
                        "33x20x64", "128x32x128", "64x64x48"});
  if (hasRoles) {
    plan.clear();
    tile =
        choose({"64x64", "64x48", "128x256", "128x96", "192x128", "256x128"});
    tile += types.sum == "i32" || oneIn(4) ? "x128" : "x64";
  }
  plan = plan.empty() || !isForced
             ? ""
             : "pcf_gpu.plan = #pcf_gpu.plan<" + plan + ">";
  program.options.tile = isForced ? tile : "";
  std::string split = choose({"", "", "", "", "2", "3", "7"});
  program.options.splitK = isForced ? split : "";
  program.options.persistent = choose({"", "", "", "", "1", "3", "chip"});
  if (split.empty() && program.options.persistent.empty())
    program.options.streamK = choose({"", "", "2", "5", "16", "chip"});
  // Loops that are written out take the place of a script.
  bool isStepped = oneIn(8) && hasStaticElements(space);
  Tensor value =
      isStepped
          ? addSteps(lhs, rhs, result, below(space.dims.size()))
          : addContraction(lhs, rhs, result,
                           plan + (plan.empty() ? "tile_me" : ", tile_me"));
  if (oneIn(6)) {
    Tensor gate =
        addContraction(lhs, addInput(rhs.loops, types.rhs), result, plan);
    std::vector<size_t> all = getIdentity(loops.size());
    value = addElementwise({{value, all}, {gate, all}}, types.sum,
                           arithmetic("sub", types.sum, "%x0, %x1"));
  }

  SmallVector<Tensor, 2> results;
  for (size_t left = below(4); left > 0; --left) {
    if (oneIn(6))
      results.push_back(value);
    value = addConsumer(value);
  }
  if (types.sum == "f32" && oneIn(2)) {
    std::string narrow =
        choose({"f16", "f16", "bf16", "f8E4M3FN", "f8E5M2FNUZ"});
    value = addElementwise(Indexed{value, getIdentity(value.dims.size())},
                           narrow, "%y = arith.truncf %x0 : f32 to " + narrow);
  }
  std::string script;
  if (oneIn(2) && !isStepped && !llvm::is_contained(space.dims, Dim{0})) {
    script = chooseTiling(*this, parallelLoops, depth.size(), value.dims.size(),
                          writer.passing >= Passing::Buffers);
    if (StringRef(script).contains("fuse_me")) {
      std::vector<size_t> all = getIdentity(value.dims.size());
      value = writer.addGeneric(
          Indexed{value, all},
          {writer.addEmpty(value.dims, value.element), all},
          convert("%y", "%x0", value.element, value.element, false), "fuse_me");
    }
  }
  results.push_back(value);
  program.text = "module attributes {transform.with_named_sequence} {\n" +
                 writer.finish(results, !oneIn(3)) + script + "\n}\n";
  program.shapes = writer.getShapes();
  // The back end takes most of the time, and checks less than running does.
  program.options.emit = oneIn(8) ? Emit::Binary : Emit::Rocdl;
  return program;
}

RandomProgram RandomProgram::generate(uint64_t seed, bool isForced,
                                      bool hasRoles) {
  return Generator(seed, isForced, hasRoles).run();
}
