#include <cassert>

#include "hit_counter.hpp"

int main() {
    HitCounter counter;
    for (const char* page : {"/about", "/home", "/home"}) counter.record(page);
    assert(counter.busiest() == "/home");
}
