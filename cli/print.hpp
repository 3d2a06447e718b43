#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands.hpp"

namespace tenon::cli {

void print_text(const RunReport& report);
void print_text(const BenchReport& report);
void print_text(const InspectReport& report);
void print_text(const CompareReport& report);
void print_text(const CompiledFileReport& report);
void print_text(const PlanReport& report);
void print_text(const std::vector<BackendStatus>& backends);
void print_text(const conformance::Report& report);

void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const InspectReport& report);
void print_json(const CompareReport& report);
void print_json(const CompiledFileReport& report);
void print_json(const PlanReport& report);
void print_json(const std::vector<BackendStatus>& backends);
void print_json(const conformance::Report& report);

std::string to_html(const InspectReport& report);
std::string to_dot(const InspectReport& report);
/// In Chrome's JSON format, which Perfetto reads.
std::string to_trace(std::span<const TraceSpan> spans);

}  // namespace tenon::cli
