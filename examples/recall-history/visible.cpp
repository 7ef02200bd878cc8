#include <cassert>

#include "history.hpp"

int main() {
    History history(10);
    history.add("make");
    history.add("ls");
    assert(history.recall(0) == "make");
    assert((history.commands() == std::list<std::string>{"make", "ls", "make"}));
}
