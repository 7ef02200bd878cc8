#include "readings.hpp"

Reading peak_reading(const std::vector<Reading>& readings) {
    int peak = 0;
    bool found = false;
    for (const Reading& reading : readings) {
        if (!reading) continue;
        if (*reading > peak) peak = *reading;
        found = true;
    }
    if (!found) return std::nullopt;
    return peak;
}
