import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import ArgumentError
from saltern.modules.pkg.rpm.listings import parse_listing
from saltern.modules.pkg.versions import compare_debian, compare_rpm, satisfies


@pytest.mark.parametrize(
    ("compare", "ascending"),
    [
        (compare_debian, "1.0~~ 1.0~rc1 1.0 1.0-1~bpo 1.0-1 1.0a 1.0+b1 1.0.1 1.9 1.10 1:0.1"),
        (compare_rpm, "1.0~rc1 1.0 1.0^git1 1.0a 1.0.1-2 1.0.1-10 1.9 1.10 1:0.1"),
    ],
)
def test_order(compare, ascending):
    versions = ascending.split()
    for index, older in enumerate(versions):
        for newer in versions[index + 1 :]:
            assert (compare(older, newer), compare(newer, older)) == (-1, 1), (older, newer)


def test_an_rpm_version_without_a_release_equals_every_release():
    assert compare_rpm("1.0", "0:1.0-7.el9") == 0


@given(st.text(), st.text())
def test_any_text_compares_symmetrically(one, other):
    for compare in (compare_debian, compare_rpm):
        assert compare(one, other) == -compare(other, one)


@pytest.mark.parametrize(
    ("wanted", "options", "verdict"),
    [
        ("1.5-1", {}, True),
        ("1.5-1", {"ignore_epoch": False}, False),
        ("2:1.5-1", {}, True),
        ("1.*", {}, True),
        ("1.6*", {}, False),
        ("<2", {}, False),
        ("<2", {"ignore_epoch": True}, True),
        (">=2:1, <2:2", {}, True),
        ("!=1.5-1", {}, False),
        ("2:1.0-1", {"allow_updates": True}, True),
        ("2:1.6-1", {"allow_updates": True}, False),
    ],
)
def test_conditions(wanted, options, verdict):
    assert satisfies("2:1.5-1", wanted, compare_debian, **options) is verdict


@pytest.mark.parametrize("wanted", [">=", "1.0 beta", "1,", "--force", "=>1"])
def test_malformed_conditions(wanted):
    with pytest.raises(ArgumentError, match="is not a version"):
        satisfies("1", wanted, compare_debian)


def test_a_listing_may_wrap_and_end_in_obsoletes():
    listing = (
        "Loaded plugins: fastestmirror\n * base: mirror.example.test\n\n"
        "bind-libs.x86_64     32:9.11.4-26.P2.el7     updates\n"
        "a-very-long-package-name.noarch\n                     1.2-3.el7   base\n"
        "Obsoleting Packages\ngrub2.x86_64   1:2.02-0.87.el7   updates\n"
    )
    assert parse_listing(listing) == [
        ("bind-libs.x86_64", "32:9.11.4-26.P2.el7"),
        ("a-very-long-package-name.noarch", "1.2-3.el7"),
    ]


def test_an_unknown_provider_is_named(site):
    site.configure(providers={"pkg": "portage"})
    comment = site.state("pkg.installed", "vim")["comment"]
    assert "no provider 'portage'" in comment
    assert "aptpkg, zypperpkg, yumpkg" in comment
