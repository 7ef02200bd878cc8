#pragma once

inline int midpoint(int low, int high) {
    return (high - low) / 2;
}
