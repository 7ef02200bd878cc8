#pragma once

#include <cstddef>
#include <list>
#include <string>

// The last few commands of a shell, oldest first.
class History {
public:
    // Needs limit > 0.
    explicit History(std::size_t limit) : limit_(limit) {}

    // Drops the oldest command when the history is full.
    void add(const std::string& command);
    // Adds the command at `index` again, and returns it. Needs index < commands().size().
    std::string recall(std::size_t index);

    const std::list<std::string>& commands() const { return commands_; }

private:
    std::size_t limit_;
    std::list<std::string> commands_;
};
