"""The commands, one module each."""

from saltern.startup import tune

tune()
