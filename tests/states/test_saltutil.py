import pytest
from support.converging import converge

from saltern.modules.saltutil.sync import SYNC_NAMES


@pytest.mark.parametrize(("what", "folder"), SYNC_NAMES.items())
def test_a_sync_state_reports_the_files_that_it_copied(site, what, folder):
    site.write(f"states/_{folder}/fresh.py", "")
    site.write(f"states/_{folder}/unwanted.py", "")
    done = converge(site, f"saltutil.sync_{what}", "x", refresh=False, extmod_blacklist="unwanted")
    assert done["changes"] == {what: [f"{folder}.fresh"]}
