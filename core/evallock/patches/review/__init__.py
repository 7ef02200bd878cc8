"""Refusing a reply that applied, where the result is not all that it meant."""
