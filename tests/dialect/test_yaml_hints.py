"""The commonest slips in an SLS get advice beside the parser's words."""

import pytest

from saltern.dialect.yaml import load_yaml
from saltern.errors import SourceError


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a:\n  file.managed\n    - name: /x\n", "lack its colon"),
        ("a:\n  cmd.run:\n    - name: echo a: b\n", "Put quotes around"),
    ],
)
def test_an_unexpected_colon_is_explained(text, advice):
    with pytest.raises(SourceError, match=advice):
        load_yaml(text)
