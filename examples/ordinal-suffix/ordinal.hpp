#pragma once

#include <string>

// The English ordinal of a number, such as "1st" or "24th".
std::string ordinal(unsigned number);
