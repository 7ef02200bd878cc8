#pragma once

// The share of `total` bytes that is `done`, in percent, rounded down.
// Needs 0 <= done <= total. An empty download is complete.
inline int percent_done(int done, int total) {
    if (total == 0) return 100;
    return done / total * 100;
}
