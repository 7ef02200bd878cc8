#include "hit_counter.hpp"

void HitCounter::record(const std::string& page) {
    const std::lock_guard lock(mutex_);
    ++hits_[page];
}

std::string HitCounter::busiest() const {
    return "";
}
