#include "total.hpp"
#include <cassert>
#include <fstream>

int main() {
    std::ifstream file("oracles/total/large.txt");
    file.ignore(99, 10);
    assert(total(file) == 3999999993);
}
