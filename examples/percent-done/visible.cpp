#include <cassert>

#include "progress.hpp"

int main() {
    assert(percent_done(0, 200) == 0);
    assert(percent_done(50, 200) == 25);
    assert(percent_done(200, 200) == 100);
}
