"""Making new hidden checks from those that a case has, and keeping them until a person decides."""
