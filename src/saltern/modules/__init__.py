"""Execution functions, in modules named as Salt names them."""
