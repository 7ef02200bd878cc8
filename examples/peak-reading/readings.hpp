#pragma once

#include <optional>
#include <vector>

// A sensor that is offline leaves a gap.
using Reading = std::optional<int>;

// The highest temperature, or nothing when there is none.
Reading peak_reading(const std::vector<Reading>& readings);
