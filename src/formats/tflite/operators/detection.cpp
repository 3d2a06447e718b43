// Choosing among overlapping boxes. Outputs have fixed sizes, and hold zeros after the last box.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/named_options.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {
namespace {

using Binary = BinaryFunction;
using formats::SliceRange;

constexpr float unbounded = std::numeric_limits<float>::infinity();

/// Being above this is reaching `threshold`, even where denormal numbers count as zero.
float just_below(double threshold) {
  const auto limit = static_cast<float>(threshold);
  return limit == 0 ? -std::numeric_limits<float>::min() : std::nextafter(limit, -unbounded);
}

ValueId is_found(Builder& builder, ValueId indices) { return combine_with(builder, Binary::greater_equal, indices, 0); }

ValueId count_found(Builder& builder, ValueId indices, DataType type) {
  const ValueId ones = reshaped(builder, builder.convert(is_found(builder, indices), {type}), {free_dim});
  return builder.add(op::Reduce{op::Reduce::Function::sum, {0}}, {ones});
}

/// (boxes [n, 4], scores [n], limit, overlap threshold, score threshold, for V5 sigma) -> (indices, for V5 scores,
/// count)
Values suppress(const Call& call) {
  Builder& builder = call.builder;
  require_rank(call, 0, 2);
  require_rank(call, 1, 1);
  const auto real = [&](size_t input) { return static_cast<float>(formats::single_real(builder, call.inputs[input])); };
  const bool is_soft = call.has(5);
  const op::NonMaxSuppression suppression{formats::single_integer(builder, call.inputs[2]), just_below(real(3)),
                                          real(4), is_soft ? real(5) : 0};
  if (suppression.soft_sigma < 0) fail(invalid, "sigma is negative");
  const int64_t count = call.info(1).shape[0];
  Values found = builder.add_many(suppression, {reshaped(builder, call.inputs[0], {1, count, 4}),
                                                reshaped(builder, call.inputs[1], {1, 1, count})});
  for (ValueId& list : found) list = reshaped(builder, list, {suppression.limit});
  Values results{builder.convert(combine_with(builder, Binary::max, found[0], 0), {DataType::int32})};
  if (is_soft) results.push_back(found[1]);
  results.push_back(count_found(builder, found[0], DataType::int32));
  return results;
}

NamedOptions read_detection_options(const Call& call) {
  return {call.node.options.custom,
          {"detections_per_class", "h_scale", "max_classes_per_detection", "max_detections", "nms_iou_threshold",
           "nms_score_threshold", "num_classes", "use_regular_nms", "w_scale", "x_scale", "y_scale"}};
}

/// Corners [n, 4], from the anchors' centres and sizes and the network's changes to them.
ValueId decode_boxes(const Call& call, const NamedOptions& options) {
  Builder& builder = call.builder;
  const Shape shape = call.info(0).shape;
  const ValueId changes = reshaped(builder, call.inputs[0], {shape[1], shape[2]});
  const auto pair = [&](ValueId x, int64_t first) {
    return builder.convert(formats::slice(builder, x, std::array{SliceRange{}, SliceRange{first, first + 2}}),
                           {DataType::float32});
  };
  const auto scaled = [&](int64_t first, std::string_view y, std::string_view x) {
    const std::vector scales{static_cast<float>(options.real(y)), static_cast<float>(options.real(x))};
    return combine(builder, Binary::div, pair(changes, first), builder.constant(Tensor({2}, scales)));
  };
  const ValueId sizes = pair(call.inputs[2], 2);
  const ValueId moves = combine(builder, Binary::mul, scaled(0, "y_scale", "x_scale"), sizes);
  const ValueId centres = combine(builder, Binary::add, moves, pair(call.inputs[2], 0));
  const ValueId growth = builder.add(op::Unary{UnaryFunction::exp}, {scaled(2, "h_scale", "w_scale")});
  const ValueId reach = combine(builder, Binary::mul, growth, combine_with(builder, Binary::mul, sizes, 0.5));
  return builder.add(op::Concat{1},
                     {combine(builder, Binary::sub, centres, reach), combine(builder, Binary::add, centres, reach)});
}

/// The best boxes first: `anchors` [detections], which is -1 after the last; `classes` and `scores` [detections, k].
struct Detections {
  ValueId anchors;
  ValueId classes;
  ValueId scores;
};

/// For `scores` [classes, n]: the anchors and scores that each class keeps, both [classes * limit].
Values suppress_classes(Builder& builder, const NamedOptions& options, ValueId boxes, ValueId scores, int64_t limit) {
  constexpr std::array<int64_t, 1> batch{0};
  const auto overlap = static_cast<float>(options.real("nms_iou_threshold"));
  const bool is_in_range = overlap > 0 && overlap <= 1;  // false for NaN
  if (!is_in_range) fail(invalid, "nms_iou_threshold cannot be {}", overlap);
  const op::NonMaxSuppression suppression{limit, overlap, just_below(options.real("nms_score_threshold"))};
  Values found = builder.add_many(
      suppression, {formats::unsqueeze(builder, boxes, batch), formats::unsqueeze(builder, scores, batch)});
  for (ValueId& list : found) list = reshaped(builder, list, {free_dim});
  return found;
}

/// Each anchor competes with its best score alone, and then reports its best classes.
Detections detect_fast(Builder& builder, const NamedOptions& options, ValueId boxes, ValueId scores) {
  const ValueId best =
      reshaped(builder, builder.add(op::Reduce{op::Reduce::Function::max, {1}}, {scores}), {1, free_dim});
  const ValueId anchors = suppress_classes(builder, options, boxes, best, options.count("max_detections")).front();
  const op::TopK top{std::min(options.count("max_classes_per_detection"), options.count("num_classes"))};
  const Values ranked = builder.add_many(top, {builder.add(op::Gather{}, {scores, anchors})});
  return {anchors, ranked[1], ranked[0]};
}

/// Each class chooses its own boxes, and the best of all those remain.
Detections detect_regular(Builder& builder, const NamedOptions& options, ValueId boxes, ValueId scores) {
  const int64_t limit = std::min(options.count("detections_per_class", 100), options.count("max_detections"));
  if (limit == 0) fail(invalid, "a class must be allowed a detection");
  const Values kept = suppress_classes(builder, options, boxes, builder.add(op::Transpose{{1, 0}}, {scores}), limit);
  const ValueId ranks = builder.add(op::Select{}, {is_found(builder, kept[0]), kept[1], builder.scalar(-unbounded)});
  const op::TopK top{std::min(options.count("max_detections"), builder.info(ranks).shape[0])};
  const Values best = builder.add_many(top, {ranks});
  const ValueId classes = combine_with(builder, Binary::div, best[1], static_cast<double>(limit));
  return {builder.add(op::Gather{}, {kept[0], best[1]}), reshaped(builder, classes, {top.k, 1}),
          reshaped(builder, best[0], {top.k, 1})};
}

/// (changes [1, n, 4 or more], scores [1, n, classes], anchors [n, 4]) -> (boxes, classes, scores, count)
Values detection_post_process(const Call& call) {
  Builder& builder = call.builder;
  const NamedOptions options = read_detection_options(call);
  require_rank(call, 0, 3);
  require_rank(call, 1, 3);
  const int64_t anchors = call.info(0).shape[1];
  const int64_t columns = call.info(1).shape[2];
  const int64_t background = columns - options.count("num_classes");
  const int64_t per_detection = options.count("max_classes_per_detection");
  if (call.info(0).shape[2] < 4 || call.info(2).shape != Shape{anchors, 4} || background < 0 || background > 1 ||
      background == columns || per_detection == 0) {
    fail(invalid, "the boxes {}, scores {} and anchors {} do not fit each other or the numbers of classes",
         to_string(call.info(0).shape), to_string(call.info(1).shape), to_string(call.info(2).shape));
  }
  const ValueId boxes = decode_boxes(call, options);
  const ValueId scores = formats::slice(builder, reshaped(builder, call.inputs[1], {anchors, columns}),
                                        std::array{SliceRange{}, SliceRange{background}});
  const bool is_regular = options.real("use_regular_nms", 0) != 0;
  const Detections found = (is_regular ? detect_regular : detect_fast)(builder, options, boxes, scores);

  // Gives [1, slots, width], from what broadcasts to [detections, k, width].
  const int64_t slots = options.count("max_detections") * per_detection;
  const Shape sizes = builder.info(found.scores).shape;
  const auto lay_out = [&](ValueId x, int64_t k, int64_t width) {
    const ValueId is_kept = reshaped(builder, is_found(builder, found.anchors), {sizes[0], 1, 1});
    x = reshaped(builder, builder.convert(x, {DataType::float32}), {sizes[0], k, width});
    x = builder.add(op::Broadcast{{sizes[0], sizes[1], width}},
                    {builder.add(op::Select{}, {is_kept, x, builder.scalar(0)})});
    const int64_t stride = is_regular ? 1 : per_detection;
    x = reshaped(builder, builder.add(op::Pad{{0, 0, 0}, {0, stride - sizes[1], 0}}, {x}),
                 {1, sizes[0] * stride, width});
    return builder.add(op::Pad{{0, 0, 0}, {0, slots - sizes[0] * stride, 0}}, {x});
  };
  return {lay_out(builder.add(op::Gather{}, {boxes, found.anchors}), 1, 4),
          reshaped(builder, lay_out(found.classes, sizes[1], 1), {1, slots}),
          reshaped(builder, lay_out(found.scores, sizes[1], 1), {1, slots}),
          reshaped(builder, count_found(builder, found.anchors, DataType::float32), {1})};
}

}  // namespace

Family detection_family() {
  const std::vector limits_known{Need::shape, Need::shape, Need::value};
  return {
      {"NON_MAX_SUPPRESSION_V4", suppress, {5}, limits_known},
      {"NON_MAX_SUPPRESSION_V5", suppress, {6}, limits_known},
      {"CUSTOM TFLite_Detection_PostProcess", detection_post_process, {3}, {Need::shape}},
  };
}

}  // namespace tenon::tflite
