"""Functions for `salt-run`, in modules named as Salt names them."""
