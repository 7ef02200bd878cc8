#include "bounded_queue.hpp"

std::size_t BoundedQueue::cell_of(std::size_t position) const {
    return position;
}

bool BoundedQueue::offer(int item) {
    if (offered_ - taken_ == cells_.size()) return false;
    cells_[cell_of(offered_++)] = item;
    return true;
}

std::optional<int> BoundedQueue::take() {
    if (offered_ == taken_) return std::nullopt;
    return cells_[cell_of(taken_++)];
}
