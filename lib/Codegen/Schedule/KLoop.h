#ifndef PCF_CODEGEN_SCHEDULE_KLOOP_H
#define PCF_CODEGEN_SCHEDULE_KLOOP_H

#include "pcf/Dialect/PCFGPU/PCFGPU.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pcf {

/// The ops of a step that fill one tile in shared memory, each in their order.
struct TileCopy {
  Value tile;
  /// The reads of tensors, and all that they need.
  SmallVector<Operation *> loads;
  /// The writes, and what else they need.
  SmallVector<Operation *> stores;
  /// Whether it goes through registers even if the others do not, as a small
  /// tile of scales must.
  bool goesThroughRegisters = false;

  int64_t countWrites() const {
    return llvm::count_if(stores, llvm::IsaPred<WriteSliceOp>);
  }
};

/// A plain K loop, in which a barrier parts the filling of tiles from their
/// use, and another parts that from the next step. Nothing else touches the
/// tiles.
struct KLoop {
  scf::ForOp loop;
  int64_t step;
  /// The op whose waves share the tiles.
  GenericOp subgroups;
  SmallVector<TileCopy> copies;
  /// The reads of the tiles, and all else that a step computes.
  SmallVector<Operation *> compute;

  /// Whether that is nothing but reads and `pcf_gpu.mma` ops.
  bool onlyMultiplies() const;
  /// Whether it starts with a read, and is the same in each step.
  bool isStepInvariant() const;

  /// Whether each step writes the same places, so that it needs nothing that an
  /// earlier one left in a tile.
  bool refillsTiles() const;

  /// Takes the loop apart, if it has that form.
  static std::optional<KLoop> read(scf::ForOp loop);
};

/// What `--pcf-schedule` is to make of a loop.
struct Pipelining {
  pcf_gpu::Schedule schedule;
  /// Of each tile. Several are filled by asynchronous copies.
  int64_t buffers;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_KLOOP_H
