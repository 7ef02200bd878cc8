#include <gtest/gtest.h>

#include <map>

#include "ordinal.hpp"

TEST(Ordinal, RepeatsEveryHundred) {
    std::map<unsigned, std::string> irregular;
    for (unsigned tens : {0, 20, 30, 40, 50, 60, 70, 80, 90}) {
        irregular.insert({{tens + 1, "st"}, {tens + 2, "nd"}, {tens + 3, "rd"}});
    }
    for (unsigned hundreds : {0u, 100u, 1'200u, 4'000'000'000u}) {
        for (unsigned rest = 0; rest < 100; ++rest) {
            const std::string suffix = irregular.contains(rest) ? irregular[rest] : "th";
            ASSERT_EQ(ordinal(hundreds + rest), std::to_string(hundreds + rest) + suffix);
        }
    }
}
