#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "core/fail.hpp"

namespace tenon::onnx {

/// The field of a protobuf message at which a reader stands. Each way to take its value checks the wire type, which
/// protozero only asserts.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

  uint32_t number() const { return reader_.tag(); }

  void skip() { reader_.skip(); }
  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real() { return expect(Wire::fixed32).get_float(); }
  /// Raw bytes, or a nested message.
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // A repeated field comes packed, or one element at a time.
  void append_to(std::vector<int64_t>& list) {
    is_packed() ? extend(list, reader_.get_packed_int64()) : list.push_back(integer());
  }
  void append_to(std::vector<float>& list) {
    is_packed() ? extend(list, reader_.get_packed_float()) : list.push_back(real());
  }
  void append_to(std::vector<double>& list) {
    is_packed() ? extend(list, reader_.get_packed_double()) : list.push_back(expect(Wire::fixed64).get_double());
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  protozero::pbf_reader& expect(Wire wire) {
    if (reader_.wire_type() != wire) {
      fail(ErrorCode::invalid_model, "the file is damaged: field {} is not encoded as its type demands", number());
    }
    return reader_;
  }

  template <class T, class Range>
  static void extend(std::vector<T>& list, const Range& packed) {
    if (list.empty()) list.reserve(packed.size());
    for (const T value : packed) list.push_back(value);
  }

  protozero::pbf_reader& reader_;
};

/// Calls `visit(Field)` on each field of `message`. It must take the value or skip it.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) visit(Field(reader));
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::invalid_model, "the file is cut off or damaged: a field runs past the end of its message");
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_model, "the file is damaged: it is not well-formed protobuf");
  }
}

}  // namespace tenon::onnx
