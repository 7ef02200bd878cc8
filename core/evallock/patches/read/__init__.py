"""Reading a reply, in any of its forms, into edits and code blocks."""
