"""Listing, caching and copying the files of the state tree."""
