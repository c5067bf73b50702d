// Schedules in which barriers part all reads of a buffer from its refill.

#ifndef PCF_CODEGEN_SCHEDULE_LOCKSTEP_H
#define PCF_CODEGEN_SCHEDULE_LOCKSTEP_H

#include "Codegen/Schedule/StepBuilder.h"

namespace mlir::pcf {

/// One K step to build.
struct Step {
  /// Where it starts.
  Value k;
  /// The buffers that hold this step and the next.
  OpFoldResult buffer, nextBuffer;
  /// What to fetch meanwhile, if any step is left.
  std::optional<Fetch> fetch;
};

/// An order of one step's work. It starts with the step's tiles filled, and
/// leaves those of the next step filled.
class Order {
public:
  explicit Order(StepBuilder &builder)
      : builder(builder), plain(builder.plain) {}
  virtual ~Order() = default;

  /// Returns what the steps carry besides the plain loop's own values.
  virtual SmallVector<Value> enter() { return {}; }
  virtual SmallVector<Value> build(const Step &step, ValueRange carried);
  virtual void leave() {}

protected:
  IRMapping mapSums(ValueRange carried) const;

  StepBuilder &builder;
  const KLoop &plain;
};

/// Builds a prologue that fetches the first steps, a hot loop whose fetches
/// need no mask along K, and a tail for the last few steps. Fetches past the
/// end take the last step again, so nothing is read that the plain loop would
/// not read.
SmallVector<Value> buildLoops(StepBuilder &builder, Order &order);

} // namespace mlir::pcf

#endif // PCF_CODEGEN_SCHEDULE_LOCKSTEP_H
