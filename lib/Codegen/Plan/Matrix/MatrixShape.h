#ifndef PCF_CODEGEN_PLAN_MATRIX_MATRIXSHAPE_H
#define PCF_CODEGEN_PLAN_MATRIX_MATRIXSHAPE_H

#include "Codegen/Plan/Plan.h"

namespace mlir::pcf {

/// How one side of the tile, its rows or its columns, is shared out. The side
/// is cut into blocks, and each wave takes some fragments of each block.
struct Side {
  int64_t waves, blocks, fragments;
  /// Of one fragment.
  int64_t length;

  /// Its size, padded to whole instructions.
  int64_t getExtent() const { return waves * blocks * fragments * length; }
};

/// The sizes of a matrix kernel, from which all of its layouts follow.
struct MatrixShape {
  pcf_gpu::InstructionAttrInterface instruction;
  /// For each loop.
  SmallVector<int64_t> tile;
  Side rows, columns;
  /// The elements of one K step.
  int64_t depth;
  int64_t stages;
  /// Set for an instruction that reads shared memory.
  pcf_gpu::RolesAttr roles;
  /// If set, a lane ends with runs of so many adjacent columns, and the lanes
  /// of a row take turns. That is how a further product takes an operand.
  int64_t columnRun = 0;
  /// Whether a transposing copy should rather load less at once than leave work
  /// to the reads.
  bool sparesReads = false;

  int64_t getWaves() const { return rows.waves * columns.waves; }
  const Side &getSide(bool isRow) const { return isRow ? rows : columns; }
  /// The choices that make it, without the layouts.
  PlanFields toFields() const;
  /// Whether copies go straight to shared memory.
  bool isDirect() const { return stages > 2; }
};

/// Whether the contiguous dimension of an input is its side and not its depth.
bool isDepthStrided(linalg::LinalgOp root, const Contraction &contraction,
                    unsigned input);

/// Whether a tile for an instruction that reads shared memory has its lines
/// along its side, and not along its depth.
bool liesInPanels(linalg::LinalgOp root, const Contraction &contraction,
                  unsigned input, const pcf_gpu::Instruction &instruction);

/// How the producers of a ring can copy a `tile` of this factor.
pcf_gpu::Copies chooseFill(const Problem &problem,
                           const Contraction &contraction,
                           const pcf_gpu::Instruction &instruction,
                           const Factor &factor, ArrayRef<int64_t> tile);

/// The instructions that lose nothing of the factors or of the sum, best first.
SmallVector<pcf_gpu::InstructionAttrInterface>
findInstructions(const Problem &problem, const Contraction &contraction,
                 bool readShared = false);

/// The whole plan for `shape`.
PlanFields buildMatrixPlan(const Problem &problem,
                           const Contraction &contraction,
                           const MatrixShape &shape);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_PLAN_MATRIX_MATRIXSHAPE_H
