#ifndef PCF_RUNTIME_RESULT_H
#define PCF_RUNTIME_RESULT_H

#include <string>
#include <variant>

namespace mlir::pcf::runtime {

struct Error {
  std::string message;
};

/// A value or the reason why there is none. The runtime cannot use LLVM's.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Error error) : state(std::move(error)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return *std::get_if<T>(&state); }
  T *operator->() { return std::get_if<T>(&state); }
  const Error &error() const { return *std::get_if<Error>(&state); }

private:
  std::variant<T, Error> state;
};

} // namespace mlir::pcf::runtime

#endif // PCF_RUNTIME_RESULT_H
