#include <cassert>

#include "leases.hpp"

// Each bit of `expired` decides one lease, so runs and both ends are all covered.
static void check(int count, unsigned expired) {
    std::vector<Lease> all, kept;
    for (int id = 0; id < count; ++id) {
        const bool is_expired = (expired >> id) & 1;
        all.push_back({id, is_expired ? 100 - id % 2 : 101});
        if (!is_expired) kept.push_back(all.back());
    }
    drop_expired(all, 100);
    assert(all == kept);
}

int main() {
    for (int count = 0; count <= 6; ++count) {
        for (unsigned expired = 0; expired < 1u << count; ++expired) check(count, expired);
    }
}
