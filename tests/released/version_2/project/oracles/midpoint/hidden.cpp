#include <cassert>
#include <climits>

#include "midpoint.hpp"

int main() {
    assert(midpoint(10, 20) == 15);
    assert(midpoint(INT_MAX - 2, INT_MAX) == INT_MAX - 1);
    assert(midpoint(INT_MIN, INT_MAX) == -1);
    assert(midpoint(-4, -3) == -4);
}
