#pragma once

#include <vector>

struct Lease {
    int id;
    int ends;

    bool operator==(const Lease&) const = default;
};

// Removes every lease that ends at or before `now`. The others keep their order.
void drop_expired(std::vector<Lease>& leases, int now);
