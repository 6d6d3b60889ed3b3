"""Listing, caching and copying the files of the state tree, and sending files to the master."""
