// The layouts of the structs in LiteRT's builtin_op_data.h. Their order of fields is not always the schema's.
#include "parameters.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

namespace tenon::litert {
namespace {

enum class Member {
  integer,  ///< or an enumeration that counts as the schema's does
  choice,   ///< an enumeration with an "unknown" before the schema's values
  flag,
  real,
  integers,  ///< eight places, and then how many are in use
  reals,     ///< a count, and then a pointer
  text,
  unread,  ///< one that changes nothing in Tenon. Only such fields may follow it.
};

struct Field {
  std::string_view name;
  Member member = Member::integer;
};

/// Takes a struct's members in turn, each at its natural alignment.
class StructReader {
 public:
  explicit StructReader(const void* start) : start_(static_cast<const std::byte*>(start)) {}

  tflite::OptionValue read(Member member) {
    switch (member) {
      case Member::integer: return static_cast<double>(next<int32_t>());
      case Member::choice: return next<int32_t>() - 1.0;
      case Member::flag: return static_cast<double>(next<uint8_t>() != 0);
      case Member::real: return static_cast<double>(next<float>());
      case Member::integers: {
        const auto places = next<std::array<int32_t, 8>>();
        const auto count = std::clamp<int64_t>(next<int32_t>(), 0, std::ssize(places));
        return std::vector<int64_t>(places.begin(), places.begin() + count);
      }
      case Member::reals: {
        const auto count = next<int32_t>();
        const auto* first = next<const float*>();
        return std::vector<float>(first, first + count);
      }
      case Member::text: {
        const auto* text = next<const char*>();
        return std::string(text == nullptr ? "" : text);
      }
      case Member::unread: break;
    }
    return 0.0;
  }

 private:
  template <class T>
  T next() {
    offset_ = (offset_ + alignof(T) - 1) / alignof(T) * alignof(T);
    T value;
    std::memcpy(static_cast<void*>(&value), start_ + offset_, sizeof(T));
    offset_ += sizeof(T);
    return value;
  }

  const std::byte* start_;
  size_t offset_ = 0;
};

using Layout = std::vector<Field>;
using Layouts = std::map<std::string_view, Layout>;

constexpr Field activation{"fused_activation_function"};
constexpr Field asymmetric{"asymmetric_quantize_inputs", Member::unread};

Layouts window_layouts() {
  using enum Member;
  constexpr Field padding{"padding", choice};
  constexpr Field stride_w{"stride_w"};
  constexpr Field stride_h{"stride_h"};
  constexpr Field dilation_w{"dilation_w_factor"};
  constexpr Field dilation_h{"dilation_h_factor"};
  constexpr Field bias_type{"quantized_bias_type", unread};
  const Layout conv_3d{padding,   stride_w, stride_h, {"stride_d"}, dilation_w, dilation_h, {"dilation_d_factor"},
                       activation};
  const Layout pool{padding, stride_w, stride_h, {"filter_width"}, {"filter_height"}, activation};
  const Layout resizing{{"align_corners", flag}, {"half_pixel_centers", flag}};
  return {
      {"CONV_2D", {padding, stride_w, stride_h, activation, dilation_w, dilation_h, bias_type}},
      {"DEPTHWISE_CONV_2D", {padding, stride_w, stride_h, {"depth_multiplier"}, activation, dilation_w, dilation_h}},
      {"TRANSPOSE_CONV", {padding, stride_w, stride_h, activation, bias_type}},
      {"CONV_3D", conv_3d},
      {"CONV_3D_TRANSPOSE", conv_3d},
      {"FULLY_CONNECTED", {activation, {"weights_format"}, {"keep_num_dims", flag}, asymmetric, bias_type}},
      {"BATCH_MATMUL", {{"adj_x", flag}, {"adj_y", flag}, asymmetric}},
      {"AVERAGE_POOL_2D", pool},
      {"MAX_POOL_2D", pool},
      {"L2_POOL_2D", pool},
      {"RESIZE_BILINEAR", resizing},
      {"RESIZE_NEAREST_NEIGHBOR", resizing},
  };
}

Layouts stateful_layouts() {
  using enum Member;
  constexpr Field cell_clip{"cell_clip", real};
  constexpr Field projection_clip{"proj_clip", real};
  constexpr Field time_major{"time_major", flag};
  constexpr Field merge{"merge_outputs", flag};
  const Layout seeds{{"seed"}, {"seed2"}};
  return {
      {"RNN", {activation, asymmetric}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", {time_major, activation, asymmetric}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {time_major, activation, merge, asymmetric}},
      {"LSTM", {activation, cell_clip, projection_clip, {"kernel_type"}, asymmetric}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM",
       {activation, cell_clip, projection_clip, time_major, asymmetric, {"diagonal_recurrent_tensors", unread}}},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {activation, cell_clip, projection_clip, merge, time_major, asymmetric}},
      {"SVDF", {{"rank"}, activation, asymmetric}},
      {"VAR_HANDLE", {{"container", text}, {"shared_name", text}}},
      {"CALL_ONCE", {{"init_subgraph_index"}}},
      {"RANDOM_UNIFORM", seeds},
      {"RANDOM_STANDARD_NORMAL", seeds},
      {"MULTINOMIAL", seeds},
  };
}

Layouts arithmetic_layouts() {
  using enum Member;
  const Layout sum{activation, {"pot_scale_int16", unread}};
  const Layout reducer{{"keep_dims", flag}};
  return {
      {"ADD", sum},
      {"SUB", sum},
      {"MUL", {activation}},
      {"DIV", {activation}},
      {"GELU", {{"approximate", flag}}},
      {"LEAKY_RELU", {{"alpha", real}}},
      {"CAST", {{"in_data_type", unread}, {"out_data_type", unread}}},
      {"BUCKETIZE", {{"boundaries", reals}}},
      {"FAKE_QUANT", {{"min", real}, {"max", real}, {"num_bits"}, {"narrow_range", flag}}},
      {"MEAN", reducer},
      {"SUM", reducer},
      {"REDUCE_PROD", reducer},
      {"REDUCE_MAX", reducer},
      {"REDUCE_MIN", reducer},
      {"REDUCE_ANY", reducer},
      {"REDUCE_ALL", reducer},
      {"ARG_MAX", {{"output_type", unread}}},
      {"ARG_MIN", {{"output_type", unread}}},
      {"CUMSUM", {{"exclusive", flag}, {"reverse", flag}}},
      {"SOFTMAX", {{"beta", real}}},
      {"L2_NORMALIZATION", {activation}},
      {"LOCAL_RESPONSE_NORMALIZATION", {{"radius"}, {"bias", real}, {"alpha", real}, {"beta", real}}},
  };
}

Layouts movement_layouts() {
  using enum Member;
  constexpr Field axis{"axis"};
  constexpr Field splits{"num_splits"};
  constexpr Field block_size{"block_size"};
  return {
      {"RESHAPE", {{"new_shape", integers}}},
      {"SQUEEZE", {{"squeeze_dims", integers}}},
      {"SHAPE", {{"out_type", unread}}},
      {"CONCATENATION", {axis, activation}},
      {"PACK", {{"values_count"}, axis}},
      {"UNPACK", {{"num"}, axis}},
      {"SPLIT", {splits}},
      {"SPLIT_V", {splits}},
      {"STRIDED_SLICE",
       {{"begin_mask"}, {"end_mask"}, {"ellipsis_mask"}, {"new_axis_mask"}, {"shrink_axis_mask"}, {"offset", flag}}},
      {"MIRROR_PAD", {{"mode", choice}}},
      {"DEPTH_TO_SPACE", {block_size}},
      {"SPACE_TO_DEPTH", {block_size}},
      {"GATHER", {axis, {"batch_dims"}}},
      {"REVERSE_SEQUENCE", {{"seq_dim"}, {"batch_dim"}}},
      {"ONE_HOT", {axis}},
      {"UNIQUE", {{"idx_out_type", unread}}},
      {"SPARSE_TO_DENSE", {{"validate_indices", unread}}},
  };
}

Layouts all_layouts() {
  Layouts all;
  for (const auto group : {window_layouts, stateful_layouts, arithmetic_layouts, movement_layouts}) all.merge(group());
  return all;
}

}  // namespace

std::map<std::string_view, tflite::OptionValue> read_parameters(std::string_view type, const void* parameters) {
  static const Layouts layouts = all_layouts();
  const auto found = layouts.find(type);
  if (found == layouts.end() || parameters == nullptr) return {};
  std::map<std::string_view, tflite::OptionValue> options;
  StructReader reader(parameters);
  for (const Field& field : found->second) options[field.name] = reader.read(field.member);
  return options;
}

}  // namespace tenon::litert
