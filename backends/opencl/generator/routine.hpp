#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/fail.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::opencl {

/// Kernels index with 32 bits. Some of the range is left for rounding up and for sums of two indices.
inline constexpr int64_t index_limit = (int64_t{1} << 30) - 1;

/// A routine that takes longer gains nothing from a chain.
inline constexpr double most_cycles_in_chain = 30000;

/// Gives up on a node, with the reason that `Backend::refusal` reports.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> reason, Args&&... args) {
  fail(ErrorCode::unsupported, reason, std::forward<Args>(args)...);
}

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

/// Bytes that the host makes for a routine to read.
struct Packed {
  size_t bytes;
  std::function<void(std::span<std::byte>)> pack;  ///< fills bytes that are zero
  Constant constant = {};                          ///< what they are made of, if programs are to share them
  std::string format = {};                         ///< names all else on which they depend
};

/// A word that a routine sets when it meets a value that it cannot compute with.
struct Fault {
  std::string message;
};

struct Argument {
  DataType type;
  std::variant<ValueId, Packed, Fault> source;
  bool written = false;
};

/// The source of what one work-group does, with its arguments: a list of phases from the folder "kernels", each
/// specialized by macros, and the small functions that those macros call. It holds no name from the model.
class Routine {
 public:
  int64_t groups = 1;
  bool slim = false;       ///< whether each group has `slim_group_size` work-items
  double cycles = 0;       ///< as in its `Choice`
  std::string label = {};  ///< for profiles: its kind and its sizes

  /// For the next phase. `name` may have a parameter list.
  void define(std::string_view name, std::string_view text);
  /// Refuses a number beyond `index_limit`.
  void define(std::string_view name, int64_t number);
  /// Returns the start of a call, to which the caller adds its own arguments and ")".
  std::string add_function(std::string_view result, std::string_view parameters, std::string_view body);
  /// Phases run in this order, with a barrier between them.
  void add_phase(std::string_view source);

  /// Each of these returns the name of a pointer, which is the same for the same argument.
  std::string add_tensor(ValueId value, DataType type, bool written);
  std::string add_packed(DataType type, Packed packed);
  std::string add_table(Tensor table);
  std::string add_fault(std::string message);

  /// Each returns an offset in `scratch`. Kept bytes last for all later phases, and borrowed ones for the next.
  int64_t keep_local(int64_t bytes);
  int64_t borrow_local(int64_t bytes);
  int64_t local_bytes() const { return local_bytes_; }

  /// Notes a read of `value`, and whether it is by the very work-item that then writes the result at that index.
  void note_read(ValueId value, bool at_result);
  /// Whether the result may take the bytes of `value`.
  bool may_overwrite(ValueId value) const { return !read_elsewhere_.contains(value); }

  const std::vector<Argument>& arguments() const { return arguments_; }
  /// Defines OWN(run), given the macro GROUP_SIZE, and a macro ROUTINE that makes its names unique.
  std::string source() const;

 private:
  std::string add(Argument argument);

  std::string text_;
  std::string macros_;  // of the next phase
  int functions_ = 0;
  int phases_ = 0;
  std::vector<Argument> arguments_;
  std::vector<std::pair<std::shared_ptr<const Tensor>, std::string>> tables_;
  std::set<ValueId> read_elsewhere_;
  int64_t kept_bytes_ = 0;
  int64_t local_bytes_ = 0;
};

/// One way to compute a block.
struct Choice {
  double cycles;  ///< a rough estimate of its time
  std::function<Routine()> generate;

  Routine make() const {
    Routine routine = generate();
    routine.cycles = cycles;
    return routine;
  }
};

/// Sorted by their estimates.
using Choices = std::vector<Choice>;

}  // namespace tenon::opencl
