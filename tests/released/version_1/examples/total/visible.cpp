#include "total.hpp"
#include <cassert>
#include <fstream>

int main() {
    std::ifstream file("examples/total/small.txt");
    assert(total(file) == 3);
}
