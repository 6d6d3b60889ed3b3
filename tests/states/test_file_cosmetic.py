"""What the `file-managed-cosmetic` conformance case cannot pin, because Salt differs."""

SLS = """
    @WORK@/hosts:
      file.managed:
        - contents: [a, b]
        - ignore_ordering: true
    other: test.{other}
    reload:
      test.succeed_with_changes:
        - onchanges: [@WORK@/hosts, other]
"""


def test_a_new_file_sets_off_requisites(site):
    assert site.apply(SLS.format(other="nop"))["reload"]["changes"]


def test_an_unchanged_file_does_not_hide_other_changes(site):
    site.write("work/hosts", "a\nb\n")
    assert site.apply(SLS.format(other="succeed_with_changes"))["reload"]["changes"]
