#include "formats/onnx/tensors.hpp"

#include <algorithm>
#include <charconv>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/halves.hpp"
#include "formats/common/error_codes.hpp"
#include "tenon/formats/onnx_tensor.hpp"

namespace tenon::onnx {
namespace {

void require_count(const TensorMessage& tensor, size_t found, size_t needed, std::string_view unit) {
  if (found == needed) return;
  fail(invalid, "the tensor \"{}\" holds {} {}, but its shape {} takes {}", tensor.name, found, unit,
       to_string(tensor.shape), needed);
}

/// The elements of a tensor that lists them as numbers, in a field wider than their type perhaps.
template <class T, class Listed>
Constant from_list(const TensorMessage& tensor, const TensorInfo& info, const std::vector<Listed>& list) {
  require_count(tensor, list.size(), info.element_count(), "elements");
  Tensor elements(info);
  std::ranges::transform(list, reinterpret_cast<T*>(elements.bytes().data()), [&](Listed listed) {
    const auto element = static_cast<T>(listed);
    if (std::is_integral_v<T> && static_cast<Listed>(element) != listed) {
      fail(invalid, "the tensor \"{}\" holds {}, which is no {}", tensor.name, listed, to_string(info.type));
    }
    return element;
  });
  return Constant(std::move(elements));
}

size_t byte_position(const TensorMessage& tensor, std::string_view digits) {
  size_t position = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), position);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    fail(invalid, "the external data of \"{}\" has {:?} for an offset or length", tensor.name, digits);
  }
  return position;
}

/// The tensor's bytes, in the model or in another file. Empty if it lists its elements as numbers.
std::span<const std::byte> raw_bytes(const TensorMessage& tensor, size_t needed, formats::Surroundings& surroundings) {
  if (!tensor.is_external) return std::as_bytes(std::span(tensor.raw));
  if (tensor.location.empty()) fail(invalid, "the external data of \"{}\" has no location", tensor.name);
  const std::span<const std::byte> file = surroundings.neighbour(tensor.location);
  const size_t offset = byte_position(tensor, tensor.offset.value_or("0"));
  const size_t length = tensor.length ? byte_position(tensor, *tensor.length) : needed;
  if (offset > file.size() || length > file.size() - offset) {
    fail(invalid, "the external data of \"{}\" runs past the end of \"{}\"", tensor.name, tensor.location);
  }
  return file.subspan(offset, length);
}

Constant stored_elements(const TensorMessage& tensor, const TensorInfo& info, formats::Surroundings& surroundings) {
  const std::span<const std::byte> raw = raw_bytes(tensor, info.byte_count(), surroundings);
  if (raw.empty()) {
    return with_type(info.type, [&]<class T>(T) {
      if constexpr (std::is_same_v<T, float>)
        return from_list<T>(tensor, info, tensor.floats);
      else if constexpr (std::is_same_v<T, double>)
        return from_list<T>(tensor, info, tensor.doubles);
      else if constexpr (std::is_same_v<T, Half>)
        return from_list<uint16_t>(tensor, info, tensor.integers);
      else
        return from_list<T>(tensor, info, tensor.integers);
    });
  }
  require_count(tensor, raw.size(), info.byte_count(), "bytes");
  if (info.type == DataType::boolean && std::ranges::any_of(raw, [](std::byte byte) { return byte > std::byte{1}; })) {
    fail(invalid, "the boolean tensor \"{}\" holds something other than 0 and 1", tensor.name);
  }
  return Constant::borrow(raw);
}

/// Two elements share a byte, the first in its low half.
Tensor widen_four_bits(const TensorMessage& tensor, bool is_signed, formats::Surroundings& surroundings) {
  const int64_t count = element_count(tensor.shape);
  const Constant pairs = stored_elements(tensor, {DataType::uint8, {count / 2 + count % 2}}, surroundings);
  Tensor wide(TensorInfo{is_signed ? DataType::int8 : DataType::uint8, tensor.shape});
  for (int64_t index = 0; index < count; ++index) {
    const int bits = pairs.values<uint8_t>()[index / 2] >> (index % 2 * 4) & 0xF;
    wide.bytes()[index] = static_cast<std::byte>(is_signed && bits >= 8 ? bits - 16 : bits);
  }
  return wide;
}

}  // namespace

DataType data_type(int64_t code) {
  using enum DataType;
  // Indexed by code: a type, or the name of one that Tenon lacks.
  static const std::vector<std::variant<DataType, const char*>> types{
      "undefined", float32,      uint8,        int8,           uint16,           int16,        int32,
      int64,       "string",     boolean,      float16,        float64,          uint32,       uint64,
      "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
      "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2",       "float6e2m3",
      "float6e3m2"};
  if (code <= 0) fail(invalid, "an element type is missing");
  if (code >= std::ssize(types)) fail(ErrorCode::unsupported, "the element type numbered {} is not known", code);
  if (const auto* type = std::get_if<DataType>(&types[code])) return *type;
  fail(ErrorCode::unsupported, "the element type {} is not supported", std::get<const char*>(types[code]));
}

DataType declared_type(const Builder& builder, const Binding& binding) {
  if (binding.is_four_bits) fail(ErrorCode::unsupported, "int4 and uint4 are supported only in DequantizeLinear");
  return binding.is_half ? DataType::float16 : builder.info(binding.value).type;
}

Binding add_constant(Builder& builder, const TensorMessage& tensor, formats::Surroundings& surroundings) {
  constexpr int64_t uint4_code = 21;
  constexpr int64_t int4_code = 22;
  if (tensor.is_segment) fail(ErrorCode::unsupported, "tensors stored in segments are not supported");
  if (tensor.element_type == uint4_code || tensor.element_type == int4_code) {
    const ValueId wide = builder.constant(widen_four_bits(tensor, tensor.element_type == int4_code, surroundings));
    return {.value = wide, .is_foldable = true, .is_four_bits = true};
  }
  const TensorInfo info{data_type(tensor.element_type), tensor.shape};
  const Constant elements = stored_elements(tensor, info, surroundings);
  const bool is_half = info.type == DataType::float16;
  return {is_half ? builder.constant(widen_halves(info.shape, elements.bytes())) : builder.constant(info, elements),
          is_half, true};
}

Binding add_constant(Builder& builder, const SparseMessage& sparse, formats::Surroundings& surroundings) {
  if (!std::ranges::all_of(sparse.shape, [](int64_t size) { return size >= 0; })) fail(invalid, "a size is negative");
  Binding dense = add_constant(builder, sparse.values, surroundings);
  ValueId indices = add_constant(builder, sparse.indices, surroundings).value;
  const bool is_flat = sparse.indices.shape.size() == 1;
  if (is_flat) indices = builder.add(op::Reshape{{free_dim, 1}}, {indices});
  const ValueId zero = builder.scalar(0, builder.info(dense.value).type);
  const ValueId zeros = builder.add(op::Broadcast{is_flat ? Shape{element_count(sparse.shape)} : sparse.shape}, {zero});
  dense.value = builder.add(op::Reshape{sparse.shape}, {builder.add(op::ScatterNd{}, {zeros, indices, dense.value})});
  return dense;
}

}  // namespace tenon::onnx

namespace tenon {

OnnxTensor read_onnx_tensor(std::span<const std::byte> content) {
  const onnx::TensorMessage message =
      onnx::parse_tensor({reinterpret_cast<const char*>(content.data()), content.size()});
  if (message.is_segment || message.is_external) {
    fail(ErrorCode::unsupported, "the tensor is stored in segments or in another file; save it whole");
  }
  const TensorInfo info{onnx::data_type(message.element_type), message.shape};
  formats::Surroundings none;
  return {std::string(message.name), Tensor(info, onnx::stored_elements(message, info, none).bytes())};
}

}  // namespace tenon
