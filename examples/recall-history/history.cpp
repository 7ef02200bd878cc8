#include "history.hpp"

#include <iterator>

void History::add(const std::string& command) {
    if (commands_.size() == limit_) commands_.pop_front();
    commands_.push_back(command);
}

std::string History::recall(std::size_t index) {
    const std::string& command = *std::next(commands_.begin(), index);
    return command;
}
