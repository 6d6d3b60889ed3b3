import subprocess

import pytest

from saltern.errors import CommandError


def test_zip_and_unzip_programs(site):
    for name in ("a.txt", "b.txt", "c.log"):
        site.write(f"work/{name}", name)
    packed, out = str(site.root / "files.zip"), site.root / "out"
    said = site.call("archive.cmd_zip", packed, "*.txt", cwd=str(site.work))
    assert [line.split()[1] for line in said] == ["a.txt", "b.txt"]
    assert site.call("archive.is_encrypted", packed) is False
    assert "a.txt" in site.call("archive.cmd_unzip", packed, str(out), "b.txt")[-1]
    assert [path.name for path in out.iterdir()] == ["a.txt"]


@pytest.mark.parametrize("password", ["plain", "two words", 'a"b', "a\\b"])
def test_an_archive_with_a_password(site, password):
    site.write("work/secret", "text")
    packed, out = str(site.root / "files.zip"), site.root / "out"
    subprocess.run(["zip", "-qP", password, packed, "secret"], cwd=site.work, check=True)
    assert site.call("archive.is_encrypted", packed) is True
    with pytest.raises(CommandError, match=r"incorrect password|bad CRC"):
        site.call("archive.cmd_unzip", packed, str(site.root / "wrong"), password="wrong")
    site.call("archive.cmd_unzip", packed, str(out), password=password)
    assert (out / "secret").read_text() == "text"


def test_what_is_no_zip_archive(site):
    with pytest.raises(CommandError, match="not a ZIP file"):
        site.call("archive.is_encrypted", str(site.write("work/a.zip", "text")))
