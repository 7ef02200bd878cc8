"""From a reply to its grade: apply, build, inspect, run, and rule out faults."""
