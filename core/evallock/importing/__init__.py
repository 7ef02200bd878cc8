"""Cases and samples from elsewhere: public benchmarks, and the history of a repository."""
