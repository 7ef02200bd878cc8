#pragma once

#include <map>
#include <mutex>
#include <string>

// Any thread may call any method at any time.
class HitCounter {
public:
    void record(const std::string& page);
    // The page with the most hits, the first by name on a tie. Empty before the first hit.
    std::string busiest() const;

private:
    mutable std::mutex mutex_;
    std::map<std::string, int> hits_;
};
