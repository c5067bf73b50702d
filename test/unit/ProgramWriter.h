// Writes linalg on tensors as text.

#ifndef PCF_TEST_UNIT_PROGRAMWRITER_H
#define PCF_TEST_UNIT_PROGRAMWRITER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/Twine.h"

namespace mlir::pcf::test {

struct Dim {
  int64_t size;
  /// Names the size if the type leaves it open.
  std::string symbol;

  bool operator==(const Dim &) const = default;
};

struct Tensor {
  std::string name, element;
  std::vector<Dim> dims;

  std::string getType() const;
  bool isStatic() const;
  /// Its dimensions in another order, or only some of them.
  std::vector<Dim> pick(ArrayRef<size_t> positions) const;
};

/// A tensor, and the loop that walks each of its dimensions.
struct Indexed {
  Tensor tensor;
  std::vector<size_t> loops;
};

std::vector<size_t> getIdentity(size_t rank);

/// How a program takes its arrays, and gives its results.
enum class Passing : uint8_t {
  Tensors,
  SlicesByIndex,
  Buffers,
  StridedBuffers
};

class ProgramWriter {
public:
  Passing passing = Passing::Tensors;

  Tensor addArgument(std::vector<Dim> dims, const std::string &element);
  /// Adds `%name = op`, where `op` ends with the result's type.
  Tensor add(std::vector<Dim> dims, const std::string &element,
             const Twine &op);
  std::string addScalar(const Twine &op);
  void addLine(const Twine &line) { text += ("  " + line + "\n").str(); }
  Tensor addEmpty(std::vector<Dim> dims, const std::string &element);
  Tensor addFill(std::vector<Dim> dims, const std::string &element, int value);
  /// `body` sees the operands as `%x0`, `%x1` and so on, and defines `%y`. The
  /// loops that do not index `init` are reductions.
  Tensor addGeneric(ArrayRef<Indexed> inputs, const Indexed &init,
                    const Twine &body, StringRef attributes = {});
  /// An elementwise op, whose further inputs are `%x1` and so on.
  Tensor addMap(const Tensor &tensor, const std::string &element,
                const Twine &body, ArrayRef<Indexed> others = {});

  /// Joins dimension `first` with the next.
  Tensor addCollapsed(const Tensor &tensor, size_t first);
  /// Makes two of dimension `position`.
  Tensor addExpanded(const Tensor &tensor, size_t position, const Dim &outer,
                     const Dim &inner);
  /// A slice along `axis`.
  Tensor addPart(const Tensor &tensor, size_t axis, int64_t offset,
                 int64_t size);

  /// Overwrites an argument of its type if `reuses` and there is one, and else
  /// a new argument.
  void addWrite(const Tensor &tensor, bool reuses);
  /// With buffers, the results are written.
  std::string finish(ArrayRef<Tensor> results, bool reuses);
  /// As `pcf-run --shapes` takes them.
  std::string getShapes() const { return shapes; }

private:
  std::string addParameter(const std::string &type, const std::string &shape);
  std::string getBufferType(const Tensor &tensor) const;
  std::string listSizes(ArrayRef<Dim> dims);
  Tensor addSliceByIndex(const Tensor &tensor);

  /// The memref arguments that have not been written.
  std::vector<Tensor> buffers;
  std::string text, signature, shapes;
  llvm::StringMap<std::string> sizes;
  int values = 0;
};

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_PROGRAMWRITER_H
