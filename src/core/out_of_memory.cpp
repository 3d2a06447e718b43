#include "core/out_of_memory.hpp"

#include "tenon/core/error.hpp"

namespace tenon {
namespace {

// Copies share the message, and the C++ runtime keeps room in reserve for throwing one.
// NOLINTBEGIN(bugprone-throwing-static-initialization): later there may be no memory to make them
const Error lack_of_memory(ErrorCode::out_of_memory, "there is not enough memory for the model");
const Error endless_list(ErrorCode::out_of_memory, "the model needs a list that is longer than any memory");
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace

void fail_for_lack_of_memory() { throw Error(lack_of_memory); }
void fail_for_endless_list() { throw Error(endless_list); }

}  // namespace tenon
