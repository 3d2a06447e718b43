#pragma once

#include <span>
#include <string>
#include <string_view>

#include "commands.hpp"

namespace tenon::cli {

/// Of a node such as `Conv "stem"`.
inline std::string operator_of(const std::string& node) { return node.substr(0, node.find(" \"")); }

inline std::string operators_of(std::span<const std::string> nodes) {
  std::string operators;
  for (const std::string& node : nodes) operators += (operators.empty() ? "" : " ") + operator_of(node);
  return operators;
}

/// What follows the operator. Of a long name only the end is kept, which is the part that tells layers apart.
inline std::string short_name_of(const std::string& node) {
  constexpr size_t longest = 44;
  const std::string name = node.substr(operator_of(node).size());
  return name.size() > longest ? " \"..." + name.substr(name.size() - longest + 5) : name;
}

inline double total_macs(std::span<const PlanDetails::Node> nodes) {
  double macs = 0;
  for (const PlanDetails::Node& node : nodes) macs += node.macs;
  return macs;
}

/// A stage in which nothing runs has none of its own.
inline const PlanDetails& details_of(const PlanDescription& plan) {
  static const PlanDetails none;
  return plan.details ? *plan.details : none;
}

}  // namespace tenon::cli
