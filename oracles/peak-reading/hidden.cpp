#include <cassert>

#include "readings.hpp"

int main() {
    const Reading gap;
    assert(peak_reading({}) == gap);
    assert(peak_reading({gap, gap}) == gap);
    // With a gap first, the first element cannot seed the maximum.
    assert(peak_reading({gap, -40, gap, -31}) == -31);
    assert(peak_reading({gap, 12, 6}) == 12);
    assert(peak_reading({gap, -9000}) == -9000);
}
