#include "ordinal.hpp"

std::string ordinal(unsigned number) {
    const std::string digits = std::to_string(number);
    if (number % 10 == 1) return digits + "st";
    if (number % 10 == 2) return digits + "nd";
    if (number % 10 == 3) return digits + "rd";
    return digits + "th";
}
