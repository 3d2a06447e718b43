// Numbers as text: CSV, numpy.savetxt, and the files that Arm NN's ExecuteNetwork reads and writes.
#pragma once

#include <cstddef>
#include <string_view>

#include "tenon/core/tensor.hpp"

namespace tenon::cli {

struct TextTensor {
  Tensor values;        ///< [rows, columns] if there are several of each and the rows are alike, and otherwise flat
  size_t heading_line;  ///< the last of the lines above the numbers, or 0 if there is none
};

/// Whether there is no control character, as there is in any binary format.
bool is_text(std::string_view content);

/// Each number must be one that `type` holds, but for a float's rounding. Errors name the line and the value.
///
/// A title with a number in it, rows of unlike lengths and a mixture of separators may all be misreadings. They pass
/// only if the caller knows how many values there must be, and so will notice.
TextTensor parse_text_tensor(std::string_view text, DataType type, bool is_count_known);

}  // namespace tenon::cli
