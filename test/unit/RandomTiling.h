#ifndef PCF_TEST_UNIT_RANDOMTILING_H
#define PCF_TEST_UNIT_RANDOMTILING_H

#include "Dice.h"

#include <string>

namespace mlir::pcf::test {

/// A transform script that tiles as a host compiler might: the op marked
/// `tile_me`, which has these loops, or the one marked `fuse_me`, which has
/// `resultRank`, with its producers.
std::string chooseTiling(Dice &dice, size_t parallelLoops, size_t reductions,
                         size_t resultRank, bool mayBufferize);

} // namespace mlir::pcf::test

#endif // PCF_TEST_UNIT_RANDOMTILING_H
