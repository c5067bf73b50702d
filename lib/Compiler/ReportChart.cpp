// The roofline as SVG: a roof for each kind of arithmetic that the program has,
// and each kernel at its intensity and at the best rate that it could reach.

#include "Compiler/Report.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::pcf;
using llvm::formatv;

constexpr double kWidth = 860, kLeft = 80, kRight = 690, kTop = 64,
                 kBottom = 424, kLine = 18;

namespace {
/// A logarithmic axis of whole decades.
struct Axis {
  Axis(double least, double most, double from, double to)
      : first(static_cast<int>(std::floor(std::log10(least)))),
        last(
            std::max(static_cast<int>(std::ceil(std::log10(most))), first + 1)),
        from(from), to(to) {}

  double at(double value) const {
    return from + (to - from) * (std::log10(value) - first) / (last - first);
  }

  int first, last;
  double from, to;
};

struct Point {
  const KernelReport *kernel;
  double intensity, rate;
};

/// The names of the units that have each peak rate.
using Roofs = std::map<double, std::set<std::string>>;
} // namespace

static void printText(raw_ostream &out, double x, double y, const Twine &text,
                      StringRef style = {}) {
  out << formatv(R"(<text x="{0:F1}" y="{1:F1}" {2}>)", x, y, style);
  llvm::printHTMLEscaped(text.str(), out);
  out << "</text>\n";
}

static void printLine(raw_ostream &out, std::array<double, 4> ends,
                      StringRef color, int width) {
  out << formatv(R"(<path d="M{0:F1} {1:F1} L{2:F1} {3:F1}" stroke="{4}" )"
                 R"(stroke-width="{5}"/>)",
                 ends[0], ends[1], ends[2], ends[3], color, width)
      << '\n';
}

static Roofs findRoofs(const Report &report, ArrayRef<Point> points) {
  Roofs roofs;
  for (const Point &point : points) {
    const Flops &flops = point.kernel->counts->work.flops;
    for (Type type : flops.matrix.keys())
      roofs[getPeakMatrixRate(*report.target, type)].insert("matrix " +
                                                            debugString(type));
    for (Type type : flops.vector.keys())
      roofs[getPeakVectorRate(*report.target, type)].insert("vector " +
                                                            debugString(type));
  }
  return roofs;
}

static void printAxes(raw_ostream &out, const Axis &x, const Axis &y) {
  constexpr llvm::StringLiteral kGrid = "#e2e2e2",
                                kMiddle = R"(text-anchor="middle")";
  for (int decade = x.first; decade <= x.last; ++decade) {
    double value = std::pow(10, decade), at = x.at(value);
    printLine(out, {at, kTop, at, kBottom}, kGrid, 1);
    printText(out, at, kBottom + kLine,
              formatv("{0}", llvm::format("%g", value)), kMiddle);
  }
  for (int decade = y.first; decade <= y.last; ++decade) {
    double value = std::pow(10, decade), at = y.at(value);
    printLine(out, {kLeft, at, kRight, at}, kGrid, 1);
    printText(out, kLeft - 8, at + 4, formatQuantity(value),
              R"(text-anchor="end")");
  }
  printText(out, (kLeft + kRight) / 2, kBottom + 2.2 * kLine, "FLOPs per byte",
            kMiddle);
  printText(out, -(kTop + kBottom) / 2, 22, "FLOPs per second",
            "transform=\"rotate(-90)\" " + kMiddle.str());
}

static void printPlot(raw_ostream &out, const Report &report,
                      ArrayRef<Point> points) {
  constexpr llvm::StringLiteral kRoof = "#444444";
  double bandwidth = report.target->getChip().bytesPerSecond;
  Roofs roofs = findRoofs(report, points);
  double peak = roofs.rbegin()->first;
  auto [least, most] = std::ranges::minmax(points, {}, &Point::intensity);
  Axis x(std::min(least.intensity / 1.5, 1.0),
         std::max(most.intensity, peak / bandwidth) * 2, kLeft, kRight);
  double start = std::pow(10, x.first);
  Axis y(std::min(start * bandwidth,
                  std::ranges::min(points, {}, &Point::rate).rate),
         peak * 1.5, kBottom, kTop);
  printAxes(out, x, y);

  printLine(
      out, {kLeft, y.at(start * bandwidth), x.at(peak / bandwidth), y.at(peak)},
      kRoof, 2);
  double lastLabel = -kLine;
  for (const auto &[rate, names] : llvm::reverse(roofs)) {
    printLine(out, {x.at(rate / bandwidth), y.at(rate), kRight, y.at(rate)},
              kRoof, 2);
    lastLabel = std::max(y.at(rate) + 4, lastLabel + kLine);
    printText(out, kRight + 8, lastLabel,
              *names.begin() + (names.size() > 1 ? ", ...: " : ": ") +
                  formatQuantity(rate));
  }

  // Kernels that would hide each other's numbers stack them.
  std::map<std::pair<int64_t, int64_t>, int> crowds;
  for (auto [index, point] : llvm::enumerate(points)) {
    double left = x.at(point.intensity), top = y.at(point.rate);
    int below = crowds[{std::lround(left / kLine), std::lround(top / kLine)}]++;
    out << formatv(R"(<circle cx="{0:F1}" cy="{1:F1}" r="6" fill="#c0392b" )"
                   R"(stroke="white"/>)",
                   left, top)
        << '\n';
    printText(out, left + 6, top + (below + 1) * kLine * 0.9, Twine(index + 1),
              R"(fill="#c0392b" font-weight="bold")");
  }
}

void pcf::printChart(const Report &report, raw_ostream &out) {
  SmallVector<Point> points;
  SmallVector<std::string> legend, others;
  for (const KernelReport &kernel : report.kernels) {
    const std::optional<KernelCounts> &counts = kernel.counts;
    if (!counts || !counts->getIntensity()) {
      others.push_back(kernel.name + (counts ? " does no arithmetic on data"
                                             : " is not counted"));
      continue;
    }
    double seconds = counts->roofline.getSeconds();
    points.push_back(
        {&kernel, counts->getIntensity(), counts->getFlops() / seconds});
    legend.push_back(formatv(
        "{0}. {1}: {2}, {3:F1} FLOPs per byte, bound by {4}, at least {5}s",
        points.size(), kernel.name, kernel.getStrategy(),
        counts->getIntensity(), counts->getBound(), formatQuantity(seconds)));
  }
  legend.append(others);

  double top = points.empty() ? kTop + kLine : kBottom + 4 * kLine;
  out << formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:F0}" )"
                 R"(height="{1:F0}" viewBox="0 0 {0:F0} {1:F0}" )"
                 R"(font-family="sans-serif" font-size="13">)",
                 kWidth, top + kLine * static_cast<double>(legend.size()))
      << R"(
<rect width="100%" height="100%" fill="white"/>
)";
  const Chip &chip = report.target->getChip();
  printText(out, kLeft, 26,
            formatv("Roofline of {0} ({1}), with {2}B/s of memory", chip.name,
                    chip.target, formatQuantity(chip.bytesPerSecond)),
            R"(font-size="16" font-weight="bold")");
  printText(out, kLeft, 46,
            "Each kernel stands at its bound. Nothing here is a measurement.");
  if (!points.empty())
    printPlot(out, report, points);
  for (auto [index, line] : llvm::enumerate(legend))
    printText(out, kLeft, top + kLine * static_cast<double>(index), line);
  out << "</svg>\n";
}
