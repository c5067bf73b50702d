#include "Runtime/Judge.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

using namespace mlir::pcf;
using namespace mlir::pcf::runtime;

/// The distance from `value` to the next number of `type`.
static double getUlp(const ElementType &type, double value) {
  int exponent =
      std::max(value == 0 ? 1 - type.bias : std::ilogb(value), 1 - type.bias);
  return std::ldexp(1, exponent - type.mantissaBits);
}

namespace {
/// How far a float may be off, by its magnitude.
///
/// One element may lose nothing by luck, so each is allowed what any of about
/// its size or less has lost. That is one bound for all where sums cancel, and
/// a relative one where they do not, as in a softmax.
class Tolerance {
public:
  explicit Tolerance(const Expected &expected);
  double of(double value) const;

private:
  struct Sample {
    double magnitude, loss;
  };

  const ElementType &type;
  /// By magnitude, each with the greatest loss so far.
  std::vector<Sample> samples;
  double median = 0;
};
} // namespace

Tolerance::Tolerance(const Expected &expected)
    : type(expected.written.getType()) {
  for (size_t index = 0; index < expected.written.getCount(); ++index) {
    double written = expected.written.get(index);
    if (!std::isfinite(written))
      continue;
    Sample sample{std::abs(written), 0};
    for (const Array &wide : expected.wide)
      if (double exact = wide.get(index); std::isfinite(exact))
        sample = {std::abs(exact),
                  std::max(sample.loss, std::abs(written - exact) -
                                            getUlp(type, exact) / 2)};
    if (sample.magnitude > 0 || sample.loss > 0)
      samples.push_back(sample);
  }
  std::ranges::sort(samples, {}, &Sample::magnitude);
  for (size_t index = 1; index < samples.size(); ++index)
    samples[index].loss =
        std::max(samples[index].loss, samples[index - 1].loss);
  if (!samples.empty())
    median = samples[samples.size() / 2].magnitude;
}

double Tolerance::of(double value) const {
  // Another order of the same roundings errs as much, but elsewhere.
  constexpr double kSafetyFactor = 4;
  constexpr size_t kMinNeighbours = 64, kNeighbourShare = 16;
  double magnitude = std::abs(value), loss = 0;
  if (!samples.empty()) {
    size_t last =
        std::ranges::upper_bound(samples, magnitude, {}, &Sample::magnitude) -
        samples.begin() +
        std::max(kMinNeighbours, samples.size() / kNeighbourShare);
    loss = samples[std::min(last, samples.size() - 1)].loss;
  }
  // For libraries' functions, and for arrays too small to show their loss.
  double noise = type.bytes == 8 ? 1e-12 : 2e-5;
  return getUlp(type, value) + kSafetyFactor * loss +
         noise * (magnitude + median);
}

static std::string describePosition(const Shape &shape, size_t index) {
  std::string position;
  for (size_t dim = shape.size(); dim--; index /= shape[dim])
    position.insert(0, (dim ? ", " : "") + std::to_string(index % shape[dim]));
  return "[" + position + "]";
}

static std::string describeType(const Array &array) {
  return toString(array.getShape()) + " " + std::string(array.getType().name);
}

std::optional<std::string> runtime::findMismatch(const Array &got,
                                                 const Expected &expected) {
  const ElementType &type = got.getType();
  std::vector<const Array *> answers{&expected.written};
  for (const Array &wide : expected.wide)
    answers.push_back(&wide);
  for (const Array *answer : answers)
    if (&type != &expected.written.getType() ||
        got.getShape() != answer->getShape())
      return "it is " + describeType(got) + ", but should be " +
             describeType(*answer);

  std::optional<Tolerance> tolerance;
  auto agrees = [&](size_t index, const Array &answer) {
    double value = got.get(index), want = answer.get(index);
    if (!type.isFloat() && type.bytes > 1)
      return !std::memcmp(got.at(index), answer.at(index), type.bytes);
    if (value == want || (std::isnan(value) && std::isnan(want)))
      return true;
    if (!type.isFloat() || !std::isfinite(want))
      return false;
    if (!tolerance)
      tolerance.emplace(expected);
    return std::abs(value - want) <= tolerance->of(want);
  };
  size_t wrong = 0, first = 0;
  for (size_t index = 0; index < got.getCount(); ++index)
    if (std::ranges::none_of(
            answers,
            [&](const Array *answer) { return agrees(index, *answer); }) &&
        wrong++ == 0)
      first = index;
  if (!wrong)
    return std::nullopt;

  std::ostringstream text;
  text.precision(10);
  text << wrong << " of " << got.getCount()
       << " elements are wrong; the first, at "
       << describePosition(got.getShape(), first) << ", is " << got.get(first)
       << " but should be " << expected.written.get(first);
  return text.str();
}
