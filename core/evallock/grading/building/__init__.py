"""Planning, compiling and linking test programs, through the cache."""
