#include <cassert>

#include "readings.hpp"

int main() {
    assert(peak_reading({3, std::nullopt, 9, 4}) == 9);
    assert(peak_reading({-7, -2, -5}) == -2);
}
