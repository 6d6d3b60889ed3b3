import pytest
from support.previews import Review


@pytest.fixture
def review(tmp_path):
    (root := tmp_path / "review").mkdir()
    return Review(root)
