#include <cassert>
#include <thread>

#include "hit_counter.hpp"

// ThreadSanitizer sees a missing lock whether or not the threads happen to collide.
static void read_while_writing() {
    HitCounter counter;
    counter.record("/feed");
    const auto work = [&counter] {
        for (int round = 0; round < 200; ++round) {
            counter.record("/feed");
            assert(counter.busiest() == "/feed");
        }
    };
    const std::jthread one(work), two(work);
}

static void break_ties_by_name() {
    HitCounter counter;
    assert(counter.busiest().empty());
    counter.record("/y");
    counter.record("/x");
    assert(counter.busiest() == "/x");
    counter.record("/y");
    assert(counter.busiest() == "/y");
}

int main() {
    read_while_writing();
    break_ties_by_name();
}
