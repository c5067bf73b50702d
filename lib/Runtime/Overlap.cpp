// Two views share a byte if their distance is a sum of multiples of their
// strides, each within the bounds of its index.

#include "Runtime/Overlap.h"

#include <algorithm>

using namespace mlir::pcf::runtime;

namespace {
/// From `least` to `most` times a positive number of bytes.
struct Steps {
  int64_t bytes, least, most;
};

struct View {
  const Value *value;
  int64_t address;
  std::vector<Steps> dims;
  /// From the address to the first byte and to the last.
  int64_t low = 0, high = 0;

  bool isWritten() const { return value->role != Role::Input; }
};
} // namespace

/// Whether some steps add up to `distance`. The longest come first. Strides
/// that are too tangled to decide count as overlapping.
static bool canReach(std::span<const Steps> steps, int64_t distance,
                     int64_t &budget) {
  if (steps.empty())
    return distance == 0;
  int64_t low = 0, high = 0;
  for (const Steps &rest : steps.subspan(1)) {
    low += rest.least * rest.bytes;
    high += rest.most * rest.bytes;
  }
  auto [bytes, least, most] = steps.front();
  for (int64_t count = std::max(least, (distance - high) / bytes);
       count <= std::min(most, (distance - low) / bytes); ++count) {
    --budget;
    if (budget < 0 ||
        canReach(steps.subspan(1), distance - count * bytes, budget))
      return true;
  }
  return false;
}

static bool canReach(std::vector<Steps> steps, int64_t distance) {
  std::ranges::sort(steps, std::greater(), &Steps::bytes);
  std::vector<Steps> merged;
  for (const Steps &next : steps) {
    if (merged.empty() || merged.back().bytes != next.bytes)
      merged.push_back({next.bytes, 0, 0});
    merged.back().least += next.least;
    merged.back().most += next.most;
  }
  int64_t budget = 1 << 20;
  return canReach(merged, distance, budget);
}

static bool overlap(const View &a, const View &b) {
  std::vector<Steps> steps = a.dims;
  for (const Steps &dim : b.dims)
    steps.push_back({dim.bytes, -dim.most, -dim.least});
  return canReach(steps, b.address - a.address);
}

static bool overlapsItself(const View &view) {
  std::vector<Steps> moves;
  moves.reserve(view.dims.size());
  for (const Steps &dim : view.dims)
    moves.push_back({dim.bytes, dim.least - dim.most, dim.most - dim.least});
  // Of two points that differ, one is ahead in the last index that does.
  for (; moves.size() > 1; moves.pop_back()) {
    moves.back().least = 1;
    if (canReach(moves, 0))
      return true;
  }
  return false;
}

static View getView(const Binding &binding, size_t index, void *pointer) {
  const Value &value = binding.function->values[index];
  auto element = static_cast<int64_t>(value.type->bytes);
  View view{&value, reinterpret_cast<intptr_t>(pointer)};
  auto dense = static_cast<int64_t>(binding.getBytes(index));
  dense = value.type->isPacked() ? (dense + 1) / 2 : dense;
  view.dims.push_back({1, 0, (value.strides.empty() ? dense : element) - 1});
  for (size_t dim = 0; dim < value.strides.size(); ++dim) {
    int64_t last = binding.shapes[index][dim] - 1;
    int64_t bytes =
        value.strides[dim].evaluate(binding.symbols).value_or(0) * element;
    if (last && (bytes || view.isWritten()))
      view.dims.push_back(bytes < 0 ? Steps{-bytes, -last, 0}
                                    : Steps{bytes, 0, last});
  }
  for (const Steps &dim : view.dims) {
    view.low += dim.least * dim.bytes;
    view.high += dim.most * dim.bytes;
  }
  return view;
}

std::optional<Error>
mlir::pcf::runtime::checkOverlaps(const Binding &binding,
                                  std::span<void *const> pointers) {
  std::vector<View> views;
  for (size_t index = 0; index < pointers.size(); ++index)
    if (binding.function->values[index].role != Role::Scalar &&
        binding.getBytes(index))
      views.push_back(getView(binding, index, pointers[index]));
  for (const View &view : views)
    if (view.isWritten() && (std::ranges::count(view.dims, 0, &Steps::bytes) ||
                             overlapsItself(view)))
      return Error{view.value->name + " is written, but its strides put two "
                                      "elements in one place; make it dense"};
  std::ranges::sort(views, {},
                    [](const View &view) { return view.address + view.low; });
  for (auto a = views.begin(); a != views.end(); ++a)
    for (auto b = a + 1;
         b != views.end() && b->address + b->low <= a->address + a->high; ++b)
      if ((a->isWritten() || b->isWritten()) && overlap(*a, *b))
        return Error{(a->isWritten() ? a : b)->value->name +
                     " is written, but overlaps " +
                     (a->isWritten() ? b : a)->value->name +
                     "; give it a buffer of its own, or compile for one memref "
                     "that is updated in place"};
  return std::nullopt;
}
