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


def test_paths_can_be_templates(site):
    site.configure(id="box")
    file, named = site.write("work/box", "text"), f"{site.work}/{{{{ opts.id }}}}"

    def call(function, *arguments, **more):
        return site.call(f"archive.{function}", *arguments, template="jinja", **more)

    for pack, unpack in (("zip", "unzip"), ("cmd_zip", "cmd_unzip")):
        call(pack, f"{named}.{pack}.zip", "{{ opts.id }}", cwd=str(site.work))
        call(unpack, f"{named}.{pack}.zip", f"{named}.{unpack}")
        assert (site.work / f"box.{unpack}/box").read_text() == "text"
    assert call("tar", "cvf", f"{named}.tar", "{{ opts.id }}", cwd=str(site.work)) == ["box"]
    call("gzip", named)
    assert not file.exists()
    call("gunzip", f"{named}.gz")
    assert file.read_text() == "text"
