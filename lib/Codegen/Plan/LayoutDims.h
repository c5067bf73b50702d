// The dimensions of the domains of a plan's layouts.

#ifndef PCF_CODEGEN_PLAN_LAYOUTDIMS_H
#define PCF_CODEGEN_PLAN_LAYOUTDIMS_H

namespace mlir::pcf {

/// Each layout of registers starts with these.
constexpr unsigned kWaveDim = 0, kLaneDim = 1;
/// That of a matrix accumulator goes on with its blocks, and their fragments.
constexpr unsigned kRowBlockDim = 2, kColumnBlockDim = 3,
                   kColumnFragmentDim = 4, kRowFragmentDim = 5;
/// That of an operand goes on with a lane's pieces, and the two sides of one.
constexpr unsigned kPieceDim = 2, kPieceRowDim = 3, kPieceDepthDim = 4;

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_LAYOUTDIMS_H
