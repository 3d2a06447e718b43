#pragma once

#include <string_view>

namespace tenon::fuzz {

/// Commits the fault of this name: arena, tensor, file or sum. It shows that the sanitizers would see a real one.
bool plant_fault(std::string_view name);

}  // namespace tenon::fuzz
