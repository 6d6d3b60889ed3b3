"""Everything that crosses a socket, as typed structs."""
