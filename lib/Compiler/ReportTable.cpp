#include "Compiler/Report.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf;
using llvm::formatv;

std::string pcf::formatQuantity(double value) {
  static constexpr std::array kPrefixes{"p", "n", "u", "m", "", "k",
                                        "M", "G", "T", "P", "E"};
  size_t prefix = 4;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix)
    value /= 1000;
  for (; value > 0 && value < 0.9995 && prefix > 0; --prefix)
    value *= 1000;
  return formatv("{0} {1}", llvm::format("%.3g", value), kPrefixes[prefix]);
}

namespace {
struct Column {
  const char *title;
  std::string cell;
};
} // namespace

static SmallVector<Column> getColumns(const KernelReport &kernel) {
  auto counted = [&](auto get) {
    return kernel.counts
               ? StringRef(std::string(get(*kernel.counts))).rtrim().str()
               : "?";
  };
  auto flops = [&](Flops::ByType Flops::*unit) {
    return counted([&](const KernelCounts &counts) {
      return formatQuantity(Flops::sum(counts.work.flops.*unit));
    });
  };
  auto percent = [&](double KernelCounts::*share) {
    return counted(
        [&](auto &counts) { return formatv("{0:P0}", counts.*share); });
  };
  return {{"kernel", kernel.name},
          {"strategy", kernel.getStrategy().str()},
          {"tile", kernel.tile.empty() ? "-" : kernel.tile},
          {"matrix FLOPs", flops(&Flops::matrix)},
          {"vector FLOPs", flops(&Flops::vector)},
          {"bytes", counted([](auto &counts) {
             return formatQuantity(counts.work.bytes);
           })},
          {"FLOPs per byte", counted([](auto &counts) {
             return formatv("{0:F1}", counts.getIntensity());
           })},
          {"bound by", counted([](auto &counts) { return counts.getBound(); })},
          {"time at least", counted([](auto &counts) {
             return formatQuantity(counts.roofline.getSeconds()) + "s";
           })},
          {"padding waste", percent(&KernelCounts::padding)},
          {"chip fill", percent(&KernelCounts::fill)},
          {"LDS bytes", std::to_string(kernel.usage.sharedBytes)},
          {"lane registers",
           kernel.wavesPerSimd ? std::to_string(kernel.usage.registers) : "?"},
          {"waves per SIMD",
           kernel.wavesPerSimd ? std::to_string(*kernel.wavesPerSimd) : "?"}};
}

/// What has no column: why, the instruction, the grid, and any spills.
static std::string explain(const KernelReport &kernel) {
  std::string text =
      formatv("{0} because {1}. Grid: {2} x {3} waves.", kernel.getStrategy(),
              kernel.getReason(),
              kernel.workgroups ? std::to_string(*kernel.workgroups) : "?",
              kernel.waves);
  if (!kernel.getInstruction().empty())
    text += " Instruction: " + kernel.getInstruction() + ".";
  if (kernel.counts && kernel.counts->estimatedSeconds)
    text += formatv(" The model's estimate is {0}s.",
                    formatQuantity(*kernel.counts->estimatedSeconds));
  for (StringRef reason : kernel.fusion)
    text += formatv(" {0}.", reason);
  if (kernel.usage.spills)
    text += formatv(" It spills {0} registers.", kernel.usage.spills);
  return text;
}

std::string pcf::describe(const KernelReport &kernel) {
  std::string text = kernel.name + ": " + explain(kernel);
  llvm::ListSeparator separator;
  text += ' ';
  SmallVector<Column> columns = getColumns(kernel);
  for (const Column &column : llvm::drop_begin(columns, 2))
    text +=
        formatv("{0}{1}: {2}", StringRef(separator), column.title, column.cell);
  return text;
}

static void printWrapped(raw_ostream &out, StringRef text) {
  constexpr size_t kWidth = 110;
  while (text.size() > kWidth && text.take_front(kWidth).contains(' ')) {
    size_t end = text.rfind(' ', kWidth);
    out << text.take_front(end) << "\n  ";
    text = text.drop_front(end + 1);
  }
  out << text << '\n';
}

/// The first of each set of equal kernels with equal work, and their number.
static SmallVector<std::pair<const KernelReport *, int64_t>>
foldEqual(const Report &report) {
  llvm::MapVector<std::string, std::pair<const KernelReport *, int64_t>,
                  llvm::StringMap<unsigned>>
      sets;
  for (const KernelReport &kernel : report.kernels) {
    std::string key = kernel.symbol;
    SmallVector<Column> columns = getColumns(kernel);
    for (const Column &column : llvm::drop_begin(columns))
      key += " " + column.cell;
    ++sets.insert({key, {&kernel, 0}}).first->second.second;
  }
  return llvm::to_vector(llvm::make_second_range(sets));
}

static void printTotals(const Report &report, raw_ostream &out) {
  llvm::StringSet<> symbols;
  double flops = 0, bytes = 0, seconds = 0;
  int64_t uncounted = 0;
  for (const KernelReport &kernel : report.kernels) {
    symbols.insert(kernel.symbol);
    if (!kernel.counts) {
      ++uncounted;
      continue;
    }
    flops += kernel.counts->getFlops();
    bytes += kernel.counts->work.bytes;
    seconds += kernel.counts->roofline.getSeconds();
  }
  out << formatv(
      "\nTotal: {0} launches of {1} kernels, {2}FLOP, {3}B, at least {4}s",
      report.kernels.size(), symbols.size(), formatQuantity(flops),
      formatQuantity(bytes), formatQuantity(seconds));
  out << (uncounted ? formatv(", without {0} launches that are not counted.\n",
                              uncounted)
                          .str()
                    : ".\n");
}

void pcf::printTable(const Report &report, raw_ostream &out) {
  const Chip &chip = report.target->getChip();
  out << formatv("{0} ({1}): {2} compute units, {3}B/s. Times are roofline "
                 "lower bounds, not measurements.\n\n",
                 chip.name, chip.target, chip.computeUnits,
                 formatQuantity(chip.bytesPerSecond));
  if (report.kernels.empty()) {
    out << "The program has no kernel.\n";
    return;
  }
  // A title takes two lines.
  SmallVector<SmallVector<std::string>, 0> rows(2);
  for (const Column &column : getColumns(report.kernels.front())) {
    auto [first, rest] = StringRef(column.title).split(' ');
    rows[0].push_back(rest.empty() ? "" : first.str());
    rows[1].push_back((rest.empty() ? first : rest).str());
  }
  auto folded = foldEqual(report);
  for (auto [kernel, count] : folded) {
    rows.push_back(
        llvm::map_to_vector(getColumns(*kernel), std::mem_fn(&Column::cell)));
    if (count > 1)
      rows.back().front() += formatv(" x{0}", count);
  }
  SmallVector<size_t> widths(rows.front().size(), 0);
  for (ArrayRef<std::string> row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max(width, cell.size());
  constexpr size_t kTextColumns = 3;
  for (ArrayRef<std::string> row : rows) {
    for (auto [index, width, cell] : llvm::enumerate(widths, row))
      out << (index ? "  " : "")
          << (index < kTextColumns ? llvm::left_justify(cell, width)
                                   : llvm::right_justify(cell, width));
    out << '\n';
  }
  out << '\n';
  for (const KernelReport *kernel : llvm::make_first_range(folded))
    printWrapped(out, kernel->name + ": " + explain(*kernel));
  if (report.kernels.size() > 1)
    printTotals(report, out);
}
