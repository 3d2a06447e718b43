#include "messages.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <set>

#include "progress.hpp"

namespace tenon::cli {

std::string printable(std::string_view text) {
  // fmt's debug form has the escapes, but also quotes around it and escapes for quotes and backslashes.
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] == '\\' && (quoted[at + 1] == '"' || quoted[at + 1] == '\\')) ++at;
    result += quoted[at];
  }
  return result;
}

void tell(std::string_view message) {
  std::string text = "tenon: ";
  while (!message.empty()) {
    const std::string_view line = message.substr(0, message.find('\n'));
    // A line break in a name must not start what looks like another message.
    if (text.ends_with('\n') && !line.starts_with(' ')) text += "  ";
    text += printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
  Progress::erase();
  std::fputs(text.c_str(), stderr);
}

void note(const std::string& message) {
  static std::set<std::string> told;
  if (told.insert(message).second) tell("note: " + printable(message));
}

}  // namespace tenon::cli
