#pragma once
#include <istream>

inline long total(std::istream& numbers) {
    long sum = 0;
    for (long number; numbers >> number;) sum = number;
    return sum;
}
