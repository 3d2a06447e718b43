// A model file as a tree of fields, which can be changed at will and written back as a well-formed file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::fuzz {

/// A field of a protobuf message or of a FlatBuffers table. One that repeats is several parts with one number.
struct Part {
  enum class Form { integer, real, list, table };

  uint32_t number = 0;
  Form form = Form::table;
  int kind = 0;                  ///< which of the format's tables this is
  size_t width = 0;              ///< of an integer or of a list's elements, if the format tells
  int64_t value = 0;             ///< an integer, or a float's bits
  std::string bytes = {};        ///< of a list
  std::vector<Part> parts = {};  ///< of a table
};

/// These throw an `Error` for a file that is not well-formed.
Part read_onnx(std::string_view content);
Part read_tflite(std::string_view content);

std::string write_onnx(const Part& model);
std::string write_tflite(const Part& model);

/// Gives each constant as many bytes as its type and shape ask for.
void fit_onnx_constants(Part& model);
void fit_tflite_constants(Part& model);

/// Makes one random change, which takes a field from `donor` if there is one.
void change(Part& model, Part* donor, uint32_t seed);

/// Those of the table's parts that have this number.
std::vector<Part*> parts_numbered(Part& table, uint32_t number);
/// Repeats or cuts `bytes` to a tensor's size, unless that is large.
void fit(std::string& bytes, const std::vector<int64_t>& shape, size_t element_size);

}  // namespace tenon::fuzz
