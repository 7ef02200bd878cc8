"""Making a reply's edits in the sources."""
