"""Reading C++ text without a compiler."""
