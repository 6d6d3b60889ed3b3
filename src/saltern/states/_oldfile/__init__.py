"""The closures of file states, for the states that are not converted yet."""
