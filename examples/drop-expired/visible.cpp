#include <cassert>

#include "leases.hpp"

int main() {
    std::vector<Lease> leases{{1, 5}, {2, 50}, {3, 8}, {4, 60}};
    drop_expired(leases, 10);
    assert((leases == std::vector<Lease>{{2, 50}, {4, 60}}));
}
