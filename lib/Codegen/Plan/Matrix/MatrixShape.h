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
  int64_t stages = 1;
  /// Set for an instruction that reads shared memory.
  pcf_gpu::RolesAttr roles;
  /// If set, a lane ends with runs of so many adjacent columns, and the lanes
  /// of a row take turns. That is how a further product takes an operand.
  int64_t columnRun = 0;
  /// Whether a transposing copy should rather load less at once than leave work
  /// to the reads.
  bool sparesReads = false;
  /// Whether narrow factors may stay so in shared memory.
  bool mayDecode = false;

  int64_t getWaves() const { return rows.waves * columns.waves; }
  const Side &getSide(bool isRow) const { return isRow ? rows : columns; }
  /// The choices that make it, without the layouts.
  PlanFields toFields() const;
  /// Whether copies go straight to shared memory.
  bool usesAsyncCopies() const { return stages > 2; }
};

/// The rows of a tile of one input in shared memory, and how they are read.
struct Feed {
  Type element;
  /// The elements of the input that one of those holds.
  int64_t packing;
  /// As in `#pcf_gpu.promotion`, counted in such elements.
  int64_t depth, rounds, run;
  /// Whether it is widened after it has been read.
  bool isDecoded = false;
  /// A tile of scales has more than its side, so that all lanes can write. Each
  /// copies so many of a row.
  int64_t rows = 0, copied = 0;

  int64_t getBytes() const;
  int64_t getRowBytes() const { return depth * getBytes(); }

  /// For a factor, a scale or an offset.
  static Feed of(const Problem &problem, const Contraction &contraction,
                 const MatrixShape &shape, unsigned input);
};

/// The elements of a step that are summed up before they are scaled, if any
/// are.
std::optional<int64_t> getStretch(const Contraction &contraction,
                                  const pcf_gpu::Instruction &instruction,
                                  ArrayRef<int64_t> tile);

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
