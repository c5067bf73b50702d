#include "RandomTiling.h"

#include "ProgramWriter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::pcf::test;
using llvm::formatv;
using Sizes = SmallVector<int64_t>;

namespace {
/// Each step tiles what the one before has left.
class Script {
public:
  explicit Script(StringRef mark) { match(mark); }

  void match(StringRef mark) {
    text +=
        formatv("  %op{0} = transform.structured.match attributes {{{1}} in "
                "%root : (!transform.any_op) -> !transform.any_op\n",
                ++step, mark);
  }
  void add(StringRef op, const Twine &options, size_t loops) {
    SmallVector<StringRef> types(loops + 1, "!transform.any_op");
    text +=
        formatv("  %op{0}, %loops{0}:{1} = transform.structured.{2} %op{3} {4} "
                ": (!transform.any_op) -> ({5})\n",
                step + 1, loops, op, step, options, llvm::join(types, ", "));
    ++step;
  }

  std::string text;

private:
  int step = 0;
};
} // namespace

template <typename Range>
static std::string list(const Range &numbers) {
  return formatv("[{0}]", llvm::iterator_range(numbers));
}

static size_t countLoops(const Sizes &sizes) {
  return sizes.size() - llvm::count(sizes, 0);
}

/// The first size is never zero, so that there is a loop.
static Sizes chooseSizes(Dice &dice, size_t loops,
                         std::initializer_list<int64_t> options) {
  Sizes sizes;
  while (sizes.size() < loops)
    sizes.push_back(!sizes.empty() && dice.oneIn(8) ? 0 : dice.choose(options));
  return sizes;
}

static std::string mapTo(StringRef unit, size_t loops) {
  SmallVector<std::string> ids;
  while (loops--)
    ids.push_back(formatv("#gpu.{0}<linear_dim_{1}>", unit, loops));
  return " (mapping = [" + llvm::join(ids, ", ") + "])";
}

std::string pcf::test::chooseTiling(Dice &dice, size_t parallelLoops,
                                    size_t reductions, size_t resultRank,
                                    bool mayBufferize) {
  std::initializer_list<int64_t> outer{1, 7, 16, 24, 40, 64, 96};
  Sizes sizes = chooseSizes(dice, parallelLoops, outer),
        depth(parallelLoops, 0);
  depth.append(chooseSizes(dice, reductions, {5, 16, 32, 64}));
  size_t kind = dice.below(6);
  Script script(kind == 0 ? "fuse_me" : "tile_me");
  if (kind == 0) {
    sizes = chooseSizes(dice, resultRank, outer);
    bool usesForall = dice.oneIn(2);
    script.add("fuse",
               "tile_sizes " + list(sizes) +
                   (usesForall ? " {use_forall}" : ""),
               usesForall ? 1 : countLoops(sizes));
    script.match("tile_me");
  } else if (kind == 1) {
    sizes.append(depth.begin() + parallelLoops, depth.end());
    script.add("tile_using_for",
               "tile_sizes " + list(sizes) + " interchange = " +
                   list(dice.oneIn(2) ? dice.shuffle(getIdentity(sizes.size()))
                                      : getIdentity(sizes.size())),
               countLoops(sizes));
  } else if (kind == 2) {
    script.add("tile_using_for", "tile_sizes " + list(sizes),
               countLoops(sizes));
  } else if (kind == 3) {
    script.add(
        "tile_using_forall",
        "num_threads " + list(chooseSizes(dice, parallelLoops, {1, 2, 3})), 1);
  } else {
    script.add("tile_using_forall",
               "tile_sizes " + list(sizes) +
                   (dice.oneIn(2) ? mapTo("block", countLoops(sizes)) : ""),
               1);
  }
  for (size_t levels = kind == 1 ? 0 : dice.below(3); levels > 0; --levels) {
    Sizes inner = chooseSizes(dice, parallelLoops, {4, 16, 16, 32});
    if (dice.oneIn(2))
      script.add("tile_using_for", "tile_sizes " + list(depth),
                 countLoops(depth));
    else
      script.add("tile_using_forall",
                 "tile_sizes " + list(inner) + mapTo("warp", countLoops(inner)),
                 1);
  }

  script.text += "  %main = transform.structured.match ops{[\"func.func\"]} in "
                 "%root : (!transform.any_op) -> !transform.any_op\n";
  bool bufferizes = mayBufferize && dice.oneIn(2);
  if (bufferizes)
    script.text += "  %buffers = transform.bufferization.one_shot_bufferize "
                   "%main : (!transform.any_op) -> !transform.any_op\n";
  if (dice.oneIn(2))
    script.text += formatv("  transform.apply_patterns to %{0} {{ "
                           "transform.apply_patterns.canonicalization } "
                           "{{apply_cse} : !transform.any_op\n",
                           bufferizes ? "buffers" : "main");
  return "transform.named_sequence @__transform_main(%root: !transform.any_op) "
         "{\n" +
         script.text + "  transform.yield\n}";
}
