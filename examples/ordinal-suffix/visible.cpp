#include <gtest/gtest.h>

#include "ordinal.hpp"

TEST(Ordinal, FollowsTheLastDigit) {
    EXPECT_EQ(ordinal(1), "1st");
    EXPECT_EQ(ordinal(22), "22nd");
}

TEST(Ordinal, KnowsTheTeens) {
    EXPECT_EQ(ordinal(11), "11th");
    EXPECT_EQ(ordinal(12), "12th");
}
