#include <cassert>
#include <climits>
#include <initializer_list>

#include "progress.hpp"

// Rounding down, stated without a division.
static void check(long long done, long long total) {
    const long long percent = percent_done(done, total);
    assert(percent * total <= done * 100 && done * 100 < (percent + 1) * total);
}

int main() {
    assert(percent_done(0, 0) == 100);
    for (int total : {1, 7, 99, 101, 30'000'001, INT_MAX}) {
        for (int done : {0, 1, total / 3, total - 1, total}) check(done, total);
    }
}
