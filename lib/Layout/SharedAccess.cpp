#include "Layout/SharedAccess.h"

#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::pcf;

constexpr int64_t kTransposedElements = 4;

SharedAccess::Named SharedAccess::getNamed(AffineExpr lane,
                                           int64_t elementBytes) const {
  if (!spread)
    return {lane.floorDiv(16) * 16 + lane % 4 * 4, (lane % 16).floorDiv(4)};
  int64_t perWord = kWordBytes / elementBytes;
  AffineExpr wave = lane.floorDiv(32) * 32, row = lane % 8;
  AffineExpr first =
      lane.floorDiv(8) % (std::ssize(elements) / perWord) * perWord;
  return transposed ? Named{wave + row.floorDiv(2), first + row % 2}
                    : Named{wave + row * 4, first};
}

int64_t SharedAccess::getNamedBytes(int64_t elementBytes) const {
  return spread ? kMaxAccessBytes : std::ssize(elements) * elementBytes;
}

/// Whether a spread read gives each thread these elements as one word.
static bool isLdmatrixWord(ArrayRef<ThreadTable> word, bool transposed) {
  int64_t perWord = std::ssize(word), perRow = 4 * perWord;
  for (auto [element, offsets] : llvm::enumerate(word))
    for (int64_t thread : llvm::seq<int64_t>(std::ssize(offsets))) {
      int64_t quad = thread % 32 / 4, inQuad = thread % 4;
      int64_t row = transposed ? offsets[thread - 4 * quad]
                               : word.front()[thread - inQuad];
      int64_t inRow =
          transposed ? quad : inQuad * perWord + static_cast<int64_t>(element);
      if (row % perRow || offsets[thread] != row + inRow)
        return false;
    }
  return true;
}

/// Empty unless spread reads can bring all of the elements.
static SmallVector<SharedAccess>
groupLdmatrixReads(ArrayRef<ThreadTable> offsets, int64_t elementBytes,
                   int64_t pairedRow, bool transposed) {
  int64_t perWord = kWordBytes / elementBytes, count = std::ssize(offsets);
  if (!perWord || count % perWord || (transposed && perWord != 2))
    return {};
  SmallVector<int64_t> words;
  for (int64_t first = 0; first < count; first += perWord) {
    if (!isLdmatrixWord(offsets.slice(first, perWord), transposed))
      return {};
    words.push_back(first);
  }
  if (pairedRow)
    llvm::sort(words, [&](int64_t a, int64_t b) {
      return std::tuple(a / (2 * pairedRow), a % pairedRow, a) <
             std::tuple(b / (2 * pairedRow), b % pairedRow, b);
    });
  SmallVector<SharedAccess> accesses;
  for (ArrayRef<int64_t> rest = words; !rest.empty();) {
    size_t taken = llvm::bit_floor(std::min<size_t>(rest.size(), 4));
    accesses.push_back({{}, transposed, /*spread=*/true});
    for (int64_t first : rest.take_front(taken))
      llvm::append_range(accesses.back().elements,
                         llvm::seq(first, first + perWord));
    rest = rest.drop_front(taken);
  }
  return accesses;
}

/// Whether each four adjacent lanes hold four adjacent, aligned elements.
static bool liesAcrossLanes(const ThreadTable &offsets) {
  return llvm::all_of(
      llvm::seq<int64_t>(std::ssize(offsets)), [&](int64_t lane) {
        int64_t first = offsets[lane - lane % 4];
        return first % 4 == 0 && offsets[lane] == first + lane % 4;
      });
}

/// The elements that follow `first` in memory on every thread, itself included.
static SmallVector<int64_t>
findRun(ArrayRef<ThreadTable> offsets, int64_t first, int64_t limit,
        const DenseMap<int64_t, int64_t> &byOffset) {
  SmallVector<int64_t> run{first};
  for (int64_t distance = 1; distance < limit; ++distance) {
    auto next = byOffset.find(offsets[first].front() + distance);
    if (next == byOffset.end() ||
        !llvm::equal(offsets[first], offsets[next->second],
                     [&](int64_t a, int64_t b) { return a + distance == b; }))
      break;
    run.push_back(next->second);
  }
  auto width = static_cast<int64_t>(llvm::bit_floor(run.size()));
  for (int64_t offset : offsets[first])
    while (offset % width)
      width /= 2;
  run.truncate(width);
  return run;
}

SmallVector<SharedAccess>
pcf::groupSharedAccesses(ArrayRef<ThreadTable> offsets, int64_t elementBytes,
                         SharedReads reads) {
  SmallVector<SharedAccess> accesses;
  for (bool transposed : {false, true})
    if (reads.hasLdmatrix && accesses.empty())
      accesses = groupLdmatrixReads(offsets, elementBytes, reads.pairedRow,
                                    transposed);
  if (!accesses.empty())
    return accesses;
  auto elements = llvm::to_vector(llvm::seq<int64_t>(std::ssize(offsets)));
  if (reads.canTranspose && !reads.hasLdmatrix && elementBytes == 2 &&
      offsets.size() % kTransposedElements == 0 &&
      llvm::all_of(offsets, liesAcrossLanes)) {
    for (ArrayRef<int64_t> rest = elements; !rest.empty();
         rest = rest.drop_front(kTransposedElements))
      accesses.push_back(
          {llvm::to_vector(rest.take_front(kTransposedElements)), true});
    return accesses;
  }

  DenseMap<int64_t, int64_t> byOffset;
  for (int64_t element : elements)
    byOffset[offsets[element].front()] = element;
  llvm::stable_sort(elements, [&](int64_t a, int64_t b) {
    return offsets[a].front() < offsets[b].front();
  });
  llvm::BitVector done(offsets.size());
  for (int64_t first : elements) {
    if (done[first])
      continue;
    accesses.push_back(
        {findRun(offsets, first, kMaxAccessBytes / elementBytes, byOffset)});
    for (int64_t element : accesses.back().elements)
      done.set(element);
  }
  llvm::stable_sort(accesses, [](const SharedAccess &a, const SharedAccess &b) {
    return a.elements.front() < b.elements.front();
  });
  return accesses;
}

ThreadTable pcf::getNamedOffsets(const SharedAccess &access,
                                 ArrayRef<ThreadTable> offsets,
                                 int64_t elementBytes, MLIRContext *context) {
  ThreadTable named = offsets[access.elements.front()];
  if (!access.crossesLanes())
    return named;
  auto [source, element] =
      access.getNamed(getAffineDimExpr(0, context), elementBytes);
  for (int64_t lane : llvm::seq<int64_t>(std::ssize(named)))
    named[lane] = offsets[access.elements[evaluate(element, lane)]]
                         [evaluate(source, lane)];
  return named;
}
