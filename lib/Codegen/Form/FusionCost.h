// What it costs to get values to their readers, for a given choice of which go
// through memory.

#ifndef PCF_CODEGEN_FORM_FUSIONCOST_H
#define PCF_CODEGEN_FORM_FUSIONCOST_H

#include "Analysis/Sizes.h"
#include "Codegen/Form/Holders.h"
#include "Target/Target.h"

namespace mlir::pcf {

/// A kernel's demand for a tensor.
struct Reading {
  /// An input of the op `reader`, or else its own result, which is stored.
  Value tensor;
  Operation *reader;
  /// How many elements it takes in all, counting each time that it takes one.
  double count;
  /// What the reader loses if it cannot copy the tensor asynchronously.
  double stagingSeconds = 0;

  bool isStoring() const { return tensor.getDefiningOp() == reader; }
};

/// All that lies between memory and a reading.
struct Route {
  /// What the reader computes itself, and what it loads.
  SetVector<Value> computed, loaded;
  double instructions = 0, seconds = 0;
};

class FusionCost {
public:
  FusionCost(const Target &target, const Holders &holders,
             const DenseSet<Value> &inMemory);

  /// The readings of a root.
  SmallVector<Reading> listReadings(Operation *root);
  /// The reading by which `tensor` gets to memory.
  Reading getStoring(Value tensor);

  Route trace(const Reading &reading);

  /// Whether a reader of `tensor` loads it, and does not compute it.
  bool isLoaded(Value tensor) const;
  double getWriteSeconds(Value tensor);
  double getLaunchSeconds() const;
  double countElements(Value tensor);

private:
  struct Walk;

  void visit(Walk &walk, Value tensor, double count,
             std::optional<unsigned> along);
  void visitLinalg(Walk &walk, OpResult result, double count,
                   std::optional<unsigned> along);
  void addLoad(Walk &walk, Value tensor, double count, bool isContiguous);
  bool isViewOfMemory(Value tensor) const;
  void addMatrixCosts(linalg::LinalgOp root, OpOperand &input,
                      Reading &reading);

  const Target &target;
  const Holders &holders;
  const DenseSet<Value> &inMemory;
  SizeEvaluator sizes;
  /// For the whole chip, in a second.
  double instructionRate, cacheRate;
  DenseMap<Operation *, double> instructions;
  DenseMap<Value, double> elements;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_FORM_FUSIONCOST_H
