import json

import pytest

from saltern.config import load_master


@pytest.fixture
def configure_master(site):
    """Give the config of a master that has the site's trees, and these settings."""

    def configure(**settings):
        shared = {key: site.settings[key] for key in ("root_dir", "file_roots", "pillar_roots")}
        site.write("conf/master", json.dumps(shared | {"id": "boss"} | settings))
        return load_master(str(site.config_dir))

    return configure
