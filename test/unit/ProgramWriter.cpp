#include "ProgramWriter.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf::test;
using llvm::formatv;

template <typename Range, typename Function>
static std::string joinMapped(const Range &range, Function function,
                              StringRef separator = ", ") {
  return llvm::join(
      llvm::map_to_vector(
          range, [&](const auto &item) { return std::string(function(item)); }),
      separator);
}

std::string Tensor::getType() const {
  return "tensor<" +
         joinMapped(
             dims,
             [](const Dim &dim) {
               return (dim.symbol.empty() ? std::to_string(dim.size) : "?") +
                      "x";
             },
             "") +
         element + ">";
}

bool Tensor::isStatic() const {
  return llvm::all_of(dims, [](const Dim &dim) { return dim.symbol.empty(); });
}

std::vector<Dim> Tensor::pick(ArrayRef<size_t> positions) const {
  std::vector<Dim> picked;
  for (size_t position : positions)
    picked.push_back(dims[position]);
  return picked;
}

std::vector<size_t> mlir::pcf::test::getIdentity(size_t rank) {
  auto positions = llvm::seq(rank);
  return {positions.begin(), positions.end()};
}

std::string ProgramWriter::addScalar(const Twine &op) {
  std::string name = formatv("%v{0}", values++);
  text += ("  " + name + " = " + op + "\n").str();
  return name;
}

Tensor ProgramWriter::add(std::vector<Dim> dims, const std::string &element,
                          const Twine &op) {
  Tensor tensor{"", element, std::move(dims)};
  tensor.name = addScalar(op + tensor.getType());
  return tensor;
}

std::string ProgramWriter::addParameter(const std::string &type,
                                        const std::string &shape) {
  std::string name = formatv("%a{0}", values++);
  signature += (signature.empty() ? "" : ", ") + name + ": " + type;
  shapes += (shape.empty() ? "-" : shape) + " ";
  return name;
}

static std::string describeShape(const Tensor &tensor) {
  return joinMapped(
      tensor.dims, [](const Dim &dim) { return std::to_string(dim.size); },
      "x");
}

std::string ProgramWriter::getBufferType(const Tensor &tensor) const {
  std::string type = "memref" + tensor.getType().substr(strlen("tensor"));
  if (passing != Passing::StridedBuffers || tensor.dims.empty() ||
      tensor.element == "i4")
    return type;
  type.back() = ',';
  type += " strided<[";
  for (size_t dim = 1; dim < tensor.dims.size(); ++dim)
    type += "?, ";
  return type + "1], offset: ?>>";
}

/// A part of a larger, static argument, whose open sizes are index arguments.
Tensor ProgramWriter::addSliceByIndex(const Tensor &tensor) {
  Tensor whole = tensor;
  for (Dim &dim : whole.dims)
    if (!dim.symbol.empty()) {
      if (!sizes.contains(dim.symbol))
        sizes[dim.symbol] = addParameter("index", std::to_string(dim.size));
      dim = {dim.size + 5};
    } else if (!dim.size) {
      // Upstream refuses a slice that starts at the end.
      dim.size = 1;
    }
  return add(tensor.dims, tensor.element,
             formatv("tensor.extract_slice {0}[{1}] [{2}] [{3}] : {4} to ",
                     addParameter(whole.getType(), describeShape(whole)),
                     joinMapped(tensor.dims, [](const Dim &) { return "0"; }),
                     listSizes(tensor.dims),
                     joinMapped(tensor.dims, [](const Dim &) { return "1"; }),
                     whole.getType()));
}

Tensor ProgramWriter::addArgument(std::vector<Dim> dims,
                                  const std::string &element) {
  Tensor tensor{"", element, std::move(dims)};
  if (passing == Passing::SlicesByIndex && !tensor.isStatic())
    return addSliceByIndex(tensor);
  bool isBuffer = passing >= Passing::Buffers;
  tensor.name =
      addParameter(isBuffer ? getBufferType(tensor) : tensor.getType(),
                   describeShape(tensor));
  if (isBuffer) {
    buffers.push_back(tensor);
    tensor = add(tensor.dims, element,
                 formatv("bufferization.to_tensor {0} restrict : {1} to ",
                         tensor.name, getBufferType(tensor)));
  }
  for (auto [position, dim] : llvm::enumerate(tensor.dims))
    if (!dim.symbol.empty() && !sizes.contains(dim.symbol))
      sizes[dim.symbol] = addScalar(
          formatv("tensor.dim {0}, {1} : {2}", tensor.name,
                  addScalar(formatv("arith.constant {0} : index", position)),
                  tensor.getType()));
  return tensor;
}

Tensor ProgramWriter::addEmpty(std::vector<Dim> dims,
                               const std::string &element) {
  auto open = llvm::filter_to_vector(
      dims, [](const Dim &dim) { return !dim.symbol.empty(); });
  return add(std::move(dims), element,
             "tensor.empty(" + joinMapped(open, [&](const Dim &dim) {
               return sizes[dim.symbol];
             }) + ") : ");
}

Tensor ProgramWriter::addFill(std::vector<Dim> dims, const std::string &element,
                              int value) {
  Tensor empty = addEmpty(std::move(dims), element);
  std::string scalar =
      addScalar(formatv("arith.constant {0}{1} : {2}", value,
                        element[0] == 'i' ? "" : ".0", element));
  return add(empty.dims, element,
             formatv("linalg.fill ins({0} : {1}) outs({2} : {3}) -> ", scalar,
                     element, empty.name, empty.getType()));
}

Tensor ProgramWriter::addGeneric(ArrayRef<Indexed> inputs, const Indexed &init,
                                 const Twine &body, StringRef attributes) {
  std::vector<Indexed> all = inputs;
  all.push_back(init);
  size_t count = 0;
  for (const Indexed &operand : all)
    for (size_t loop : operand.loops)
      count = std::max(count, loop + 1);
  auto nameLoops = [](ArrayRef<size_t> loops) {
    return joinMapped(loops,
                      [](size_t loop) { return formatv("d{0}", loop).str(); });
  };
  std::string maps = joinMapped(all, [&](const Indexed &operand) {
    return formatv("affine_map<({0}) -> ({1})>", nameLoops(getIdentity(count)),
                   nameLoops(operand.loops))
        .str();
  });
  std::string kinds = joinMapped(getIdentity(count), [&](size_t loop) {
    return llvm::is_contained(init.loops, loop) ? "\"parallel\""
                                                : "\"reduction\"";
  });
  std::string arguments =
      joinMapped(getIdentity(all.size()), [&](size_t index) {
        return formatv("%x{0}: {1}", index, all[index].tensor.element).str();
      });
  const Tensor &result = init.tensor;
  return add(
      result.dims, result.element,
      "linalg.generic {indexing_maps = [" + maps + "], iterator_types = [" +
          kinds + "]}\n    ins(" +
          joinMapped(inputs,
                     [](const Indexed &input) { return input.tensor.name; }) +
          " : " +
          joinMapped(
              inputs,
              [](const Indexed &input) { return input.tensor.getType(); }) +
          ") outs(" + result.name + " : " + result.getType() + ") attrs = {" +
          attributes + "} {\n  ^bb0(" + arguments + "):\n" + body +
          "\nlinalg.yield %y : " + result.element + "\n  } -> ");
}

std::string ProgramWriter::listSizes(ArrayRef<Dim> dims) {
  return joinMapped(dims, [&](const Dim &dim) {
    return dim.symbol.empty() ? std::to_string(dim.size) : sizes[dim.symbol];
  });
}

/// The reassociation that joins dimension `first` of `rank` with the next.
static std::string getGroups(size_t rank, size_t first) {
  SmallVector<std::string> groups;
  for (size_t dim = 0; dim < rank; dim += dim == first ? 2 : 1)
    groups.push_back(dim == first ? formatv("[{0}, {1}]", dim, dim + 1).str()
                                  : formatv("[{0}]", dim).str());
  return "[" + llvm::join(groups, ", ") + "]";
}

Tensor ProgramWriter::addMap(const Tensor &tensor, const std::string &element,
                             const Twine &body, ArrayRef<Indexed> others) {
  std::vector<size_t> loops = getIdentity(tensor.dims.size());
  std::vector<Indexed> inputs{{tensor, loops}};
  llvm::append_range(inputs, others);
  return addGeneric(inputs, {addEmpty(tensor.dims, element), loops}, body);
}

Tensor ProgramWriter::addCollapsed(const Tensor &tensor, size_t first) {
  std::vector<Dim> dims = tensor.dims;
  dims[first + 1].size *= dims[first].size;
  dims.erase(dims.begin() + static_cast<int64_t>(first));
  return add(dims, tensor.element,
             formatv("tensor.collapse_shape {0} {1} : {2} into ", tensor.name,
                     getGroups(tensor.dims.size(), first), tensor.getType()));
}

Tensor ProgramWriter::addExpanded(const Tensor &tensor, size_t position,
                                  const Dim &outer, const Dim &inner) {
  std::vector<Dim> dims = tensor.dims;
  dims[position] = inner;
  dims.insert(dims.begin() + static_cast<int64_t>(position), outer);
  return add(
      dims, tensor.element,
      formatv("tensor.expand_shape {0} {1} output_shape [{2}] : {3} into ",
              tensor.name, getGroups(dims.size(), position), listSizes(dims),
              tensor.getType()));
}

Tensor ProgramWriter::addPart(const Tensor &tensor, size_t axis, int64_t offset,
                              int64_t size) {
  std::vector<Dim> dims = tensor.dims;
  dims[axis] = {size};
  SmallVector<int64_t> offsets(dims.size(), 0), strides(dims.size(), 1);
  offsets[axis] = offset;
  return add(dims, tensor.element,
             formatv("tensor.extract_slice {0}[{1}] [{2}] [{3}] : {4} to ",
                     tensor.name, llvm::iterator_range(offsets),
                     listSizes(dims), llvm::iterator_range(strides),
                     tensor.getType()));
}

void ProgramWriter::addWrite(const Tensor &tensor, bool reuses) {
  auto same = llvm::find_if(buffers, [&](const Tensor &buffer) {
    return buffer.dims == tensor.dims && buffer.element == tensor.element;
  });
  std::string type = getBufferType(tensor), buffer;
  if (reuses && same != buffers.end()) {
    buffer = same->name;
    buffers.erase(same);
  } else {
    buffer = addParameter(type, describeShape(tensor));
  }
  text += formatv("  bufferization.materialize_in_destination {0} in writable "
                  "{1} : ({2}, {3}) -> ()\n",
                  tensor.name, buffer, tensor.getType(), type);
}

std::string ProgramWriter::finish(ArrayRef<Tensor> results, bool reuses) {
  while (passing >= Passing::Buffers && !results.empty())
    addWrite(results.consume_front(), reuses);
  std::string types = joinMapped(results, std::mem_fn(&Tensor::getType));
  return "func.func @main(" + signature + ") -> (" + types + ") {\n" + text +
         "  return " + joinMapped(results, std::mem_fn(&Tensor::name)) +
         (results.empty() ? "" : " : ") + types + "\n}\n";
}
