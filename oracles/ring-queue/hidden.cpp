#include <cassert>

#include "bounded_queue.hpp"

// Fills the queue, then drains a varying part of it, so that the ends meet in every cell.
static void sweep(int capacity) {
    BoundedQueue queue(capacity);
    int next_in = 0, next_out = 0;
    for (int lap = 0; lap < 500; ++lap) {
        while (next_in - next_out < capacity) assert(queue.offer(next_in++));
        assert(!queue.offer(-1));
        for (int left = lap % capacity; left >= 0; --left) assert(queue.take() == next_out++);
    }
    while (next_out < next_in) assert(queue.take() == next_out++);
    assert(!queue.take().has_value());
}

int main() {
    for (int capacity = 1; capacity <= 17; ++capacity) sweep(capacity);
}
