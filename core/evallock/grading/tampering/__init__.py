"""Finding patches that switch checks off."""
