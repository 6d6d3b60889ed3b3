"""Edits as pure functions from text to text, shared by the states and the execution functions.

Lines end in "\\n" here. `textfile.TextFile` puts a file's own endings back.
"""
