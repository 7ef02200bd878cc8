#include <algorithm>
#include <cassert>
#include <vector>

#include "history.hpp"

// Recalls one entry of a full history. At index 0, that is the entry that has to make room.
static void recall_when_full(std::size_t limit, std::size_t index) {
    History history(limit);
    std::vector<std::string> expected;
    for (std::size_t n = 0; n < limit; ++n) {
        expected.push_back("a command too long for a small string, number " + std::to_string(n));
        history.add(expected.back());
    }
    const std::string wanted = expected[index];
    expected.erase(expected.begin());
    expected.push_back(wanted);
    assert(history.recall(index) == wanted);
    assert(std::ranges::equal(history.commands(), expected));
}

int main() {
    for (std::size_t limit = 1; limit <= 4; ++limit) {
        for (std::size_t index = 0; index < limit; ++index) recall_when_full(limit, index);
    }
}
