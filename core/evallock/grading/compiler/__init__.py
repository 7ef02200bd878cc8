"""The seam that every build passes: units, their flags, the object cache and the driver."""
