"""The screening methods on arrays, for `semiparsim.screen` and for the pilots."""
