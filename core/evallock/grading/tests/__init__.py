"""Running tests, and what each did: the witness's account, and one result."""
