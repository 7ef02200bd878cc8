#pragma once

#include <cstddef>
#include <optional>
#include <vector>

class BoundedQueue {
public:
    explicit BoundedQueue(std::size_t capacity) : cells_(capacity) {}

    // False when the queue is full.
    bool offer(int item);
    // Nothing when the queue is empty.
    std::optional<int> take();

private:
    std::size_t cell_of(std::size_t position) const;

    std::vector<int> cells_;
    std::size_t taken_ = 0;
    std::size_t offered_ = 0;
};
