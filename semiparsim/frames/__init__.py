"""The caller's tables and arrays, in any container and dtype, as named columns on chosen rows."""
