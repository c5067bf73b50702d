// All that a host needs to run a binary.

#ifndef PCF_RUNTIME_MANIFEST_H
#define PCF_RUNTIME_MANIFEST_H

#include "Runtime/ElementType.h"
#include "Runtime/Result.h"

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mlir::pcf::runtime {

using Symbols = std::map<std::string, int64_t>;

/// A number, a symbol, or an operator with two operands.
struct Size {
  int64_t number = 0;
  /// The symbol's or the operator's.
  std::string name;
  std::vector<Size> operands;

  /// Folds what is known already.
  static Size apply(const std::string &op, const Size &lhs, const Size &rhs);

  bool operator==(const Size &) const = default;
  bool isNumber() const { return name.empty(); }
  bool isSymbol() const { return !name.empty() && operands.empty(); }
  /// Nothing if a symbol is unbound, or the arithmetic overflows or divides by
  /// zero.
  std::optional<int64_t> evaluate(const Symbols &symbols) const;
};

enum class Role : uint8_t { Input, Inout, Scalar, Output, Workspace };

constexpr int64_t kUsualAlignment = 256;

struct Value {
  std::string name;
  Role role;
  const ElementType *type;
  std::vector<Size> shape;
  /// In elements. Empty if the value is dense.
  std::vector<Size> strides;
  /// The most that the stride of the last dimension but one may be.
  std::optional<int64_t> maxLeadingStride;
  /// Of the first element, in bytes.
  int64_t alignment = kUsualAlignment;
  /// Whether the host must clear it before each call.
  bool isZeroed = false;
  /// By dimension: why it must equal a constant or an earlier one.
  std::map<size_t, std::string> shapeReasons;

  bool isArgument() const { return role < Role::Output; }
  /// Whether sizes may name it.
  bool isSymbol() const {
    return role == Role::Scalar && type->name == "index";
  }
};

struct Launch {
  std::string kernel;
  std::array<Size, 3> grid;
  std::array<int64_t, 3> block;
  /// Names of values, symbols and tile maps.
  std::vector<std::string> arguments;
  int64_t dynamicSharedBytes = 0;
  /// Whether it may start before the kernel before it has ended.
  bool isEarly = false;
  /// It is skipped if this is 0.
  Size when{1};
  /// The name that the kernel had before equal ones were merged. Not stored.
  std::string origin;
};

/// A view of a value, from which a kernel copies boxes. All is in elements.
struct TileMap {
  std::string name, value;
  Size offset;
  std::vector<Size> sizes, strides;
  std::vector<int64_t> box;
};

/// A call is refused, with the message, if the size is 0.
struct Requirement {
  Size holds;
  std::string message;
};

struct Function {
  std::string name;
  /// The arguments in their order, then the outputs in theirs, then workspaces.
  std::vector<Value> values;
  std::vector<Launch> launches;
  std::vector<Requirement> requirements;
  std::vector<TileMap> tileMaps;

  size_t count(Role role) const;
  size_t countArguments() const {
    return count(Role::Input) + count(Role::Inout) + count(Role::Scalar);
  }
  /// The positions of the results, and then of the arguments that are written.
  std::vector<size_t> getWritten() const;
};

struct Manifest {
  std::string target;
  std::vector<Function> functions;
  /// Of the binary that it belongs to. Empty if that is not known.
  std::string checksum;

  /// Refuses what is malformed, and names that stand for nothing.
  static Result<Manifest> parse(std::string_view json);

  /// An empty `name` stands for `main`, or for the only function.
  Result<const Function *> find(const std::string &name) const;
  std::string toJson() const;
};

std::string computeChecksum(std::string_view binary);

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_MANIFEST_H
