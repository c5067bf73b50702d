#ifndef PCF_CODEGEN_SCHEDULE_PLAINLOOP_H
#define PCF_CODEGEN_SCHEDULE_PLAINLOOP_H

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

  int64_t countWrites() const {
    return llvm::count_if(stores, llvm::IsaPred<WriteSliceOp>);
  }
  /// Whether each write takes a read as it is.
  bool isDirect() const;
};

/// A K loop in which a barrier parts the filling of tiles from their use, and
/// another parts that from the next step. Nothing else touches the tiles.
struct PlainLoop {
  scf::ForOp loop;
  int64_t step;
  /// The op whose waves share the tiles.
  GenericOp subgroups;
  SmallVector<TileCopy> copies;
  /// The `pcf.read_slice` and `pcf_gpu.mma` ops.
  SmallVector<Operation *> compute;

  static std::optional<PlainLoop> match(scf::ForOp loop);
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_PLAINLOOP_H
