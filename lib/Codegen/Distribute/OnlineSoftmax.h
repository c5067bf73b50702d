#ifndef PCF_CODEGEN_DISTRIBUTE_ONLINESOFTMAX_H
#define PCF_CODEGEN_DISTRIBUTE_ONLINESOFTMAX_H

#include "Analysis/Attention.h"
#include "Codegen/Distribute/Tile.h"

namespace mlir::pcf {

/// The keys that a workgroup goes through: so many from `first` on.
struct KeyRange {
  AffineExpr first, count;

  /// Leaves out the steps that the limits hide from all of its rows.
  static KeyRange of(LaneBuilder &lane, const Attention &attention);
  /// In the place of none, one step that lies past the last key.
  KeyRange withSomeStep(LaneBuilder &lane) const;
};

/// What a lane keeps of its rows from one step of keys to the next, and all of
/// its work between the two products.
class OnlineSoftmax {
public:
  /// `scores` is the layout of the first product.
  OnlineSoftmax(LaneBuilder &lane, const Attention &attention, Layout scores);

  SmallVector<Value> getCarried() const;
  void setCarried(ValueRange values);

  /// Takes in the product of the step at `key`, and gives its weights. If the
  /// sums are still being made, `rescale` must follow.
  Value weigh(Value product, AffineExpr key, bool areSumsReady);
  /// Brings the sums to the peaks of the last step.
  void rescale() {
    changeIfRisen({}, /*scalesSums=*/true, [] {});
  }
  /// The weights as the rows of a second product: for each term, the fragments
  /// of each round.
  SmallVector<SmallVector<Value>> buildTerms(Value weights);
  /// Writes the root's results.
  void finish();

  /// The second product so far.
  Tile sums;

private:
  /// By row, and then by fragment: a vector of adjacent columns.
  using Runs = SmallVector<SmallVector<Value>>;

  /// What belongs to one of the lane's rows.
  struct Row {
    LaneBuilder::Point point;
    /// It sees the keys from the first to before the second.
    Value lower, upper;
    /// The total has a part for each column of a run.
    Value peak, total;
    /// What the last step has left of the sums before it.
    Value share;
  };

  Value number(double value, Value like = {});
  Value spread(Value scalar, Value like);
  Runs split(Value block);
  Value join(const Runs &runs, Type type);
  AffineExpr getKey(int64_t fragment);

  void applyFunction(Runs &scores, AffineExpr key);
  void hide(Runs &scores, AffineExpr key);
  void changeIfRisen(SmallVector<Value *> values, bool scalesSums,
                     function_ref<void()> change);
  void raisePeaks(const Runs &scores, bool scalesSums);
  Value getWeight(Value score, Value peak);
  SmallVector<Value> buildOperands(const Runs &weights);

  LaneBuilder &lane;
  RewriterBase &rewriter;
  Attention attention;
  Layout layout;
  pcf_gpu::Instruction instruction;
  Team team;
  int64_t terms;
  /// From a score to the exponent of 2 in its weight.
  double scale;
  /// Keeps the last terms of a weight clear of the subnormals of f16.
  double gain;
  SmallVector<Row, 4> rows;
  Value anyRises;
};

} // namespace mlir::pcf

#endif // PCF_CODEGEN_DISTRIBUTE_ONLINESOFTMAX_H
