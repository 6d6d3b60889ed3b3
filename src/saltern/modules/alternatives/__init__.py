"""The links that choose among programs with one purpose."""
