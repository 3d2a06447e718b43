#pragma once

#include <cstddef>
#include <memory>

namespace tenon {

/// Part of a memory budget, which goes back with the last copy of this.
using HeldRoom = std::shared_ptr<const void>;

/// For a table that does not come from `allocate_bytes`, and whose length a model chose. Call it before making the
/// table, and keep the result as long. Throws unless the current budget has room.
HeldRoom hold_room(size_t count, size_t element_size);

}  // namespace tenon
