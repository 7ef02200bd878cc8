"""Running an agent on a private copy of a case. Its diff is the reply."""
