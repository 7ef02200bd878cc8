#include <cassert>

#include "bounded_queue.hpp"

int main() {
    BoundedQueue queue(4);
    for (int item = 0; item < 10; ++item) {
        assert(queue.offer(item));
        assert(queue.take() == item);
    }
    assert(!queue.take());
}
