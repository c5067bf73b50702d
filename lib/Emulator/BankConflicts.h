#ifndef PCF_EMULATOR_BANKCONFLICTS_H
#define PCF_EMULATOR_BANKCONFLICTS_H

#include "Emulator/Thread.h"

#include <string_view>

namespace mlir::pcf::emulator {

/// The cycles that one wave's access to shared memory loses to bank conflicts.
/// An inactive lane's address is negative.
int64_t countBankConflicts(const std::array<int64_t, kMaxLanes> &addresses,
                           size_t bytes, bool isWrite, std::string_view target);

} // namespace mlir::pcf::emulator

#endif // PCF_EMULATOR_BANKCONFLICTS_H
