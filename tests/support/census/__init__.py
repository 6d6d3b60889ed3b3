"""The census: which registered functions does no test call?

A call counts if a test made it itself, asserted its result, and passed.

    pytest FILE... --uncalled=file,cp    lists what those tests leave uncalled in those modules
    pytest --census=RECORD               adds the calls that count to the file RECORD
    python -m support.census RECORD      fails if a function is not in RECORD
"""
