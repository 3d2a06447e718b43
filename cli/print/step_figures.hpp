#pragma once

#include "tenon/runtime/profile.hpp"

namespace tenon::cli {

inline double total_seconds(const Profile& profile) {
  double total = 0;
  for (const Profile::Step& step : profile.steps) total += step.seconds;
  return total;
}

/// What a report says of a step's time.
struct StepFigures {
  StepFigures(double seconds, double macs, double total_seconds)
      : ms(seconds * 1e3),
        share(total_seconds > 0 ? seconds / total_seconds : 0),
        gmacs_per_second(seconds > 0 ? macs / seconds / 1e9 : 0) {}

  double ms;
  double share;
  double gmacs_per_second;
};

}  // namespace tenon::cli
