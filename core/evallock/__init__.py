"""Lock the inputs of a C++ patch evaluation, and grade patches against a hidden oracle."""
