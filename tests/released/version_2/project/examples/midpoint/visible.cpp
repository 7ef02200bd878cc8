#include <cassert>

#include "midpoint.hpp"

int main() {
    assert(midpoint(2, 8) == 5);
    assert(midpoint(3, 4) == 3);
}
