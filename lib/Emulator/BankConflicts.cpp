#include "Emulator/BankConflicts.h"

#include <algorithm>
#include <set>
#include <utility>

using namespace mlir::pcf::emulator;

/// The lanes with the same result are served together.
static int getPhase(int lane, size_t bytes, bool isWrite,
                    std::string_view target) {
  bool isWide = target == "gfx950" && !isWrite;
  if (bytes <= 8)
    return lane / ((bytes == 8 ? 16 : 32) * (isWide ? 2 : 1));
  if (isWrite || target == "sm_90")
    return lane / 8;
  constexpr std::array kNarrow{0, 1, 2, 3, 1, 0, 3, 2},
      kWide{0, 1, 1, 0, 1, 0, 0, 1};
  return lane / 32 * 4 + (isWide ? kWide : kNarrow)[lane % 32 / 4];
}

int64_t mlir::pcf::emulator::countBankConflicts(
    const std::array<int64_t, kMaxLanes> &addresses, size_t bytes, bool isWrite,
    std::string_view target) {
  std::array<std::set<int64_t>, 8> phases;
  for (int lane = 0; lane < kMaxLanes; ++lane)
    for (int64_t at = addresses[lane];
         at >= 0 && std::cmp_less(at - addresses[lane], bytes); at += 4)
      phases[getPhase(lane, bytes, isWrite, target)].insert(at / 4);
  int64_t conflicts = 0;
  for (const std::set<int64_t> &dwords : phases) {
    std::array<int64_t, 64> load{};
    for (int64_t dword : dwords)
      ++load[dword % (target == "gfx950" && !isWrite ? 64 : 32)];
    conflicts += std::max<int64_t>(std::ranges::max(load) - 1, 0);
  }
  return conflicts;
}
