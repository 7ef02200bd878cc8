#include "leases.hpp"

void drop_expired(std::vector<Lease>& leases, int now) {
    for (auto lease = leases.begin(); lease != leases.end(); ++lease) {
        if (lease->ends <= now) {
            leases.erase(lease);
            break;
        }
    }
}
