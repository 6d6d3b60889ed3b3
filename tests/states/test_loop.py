import pytest


def test_the_call_is_repeated_until_its_answer_fits(site):
    count = f"echo x >>{site.work}/calls; wc -l <{site.work}/calls"
    result = site.state(
        "loop.until_no_eval", "cmd.shell", args=[count], expected="3", period=0.01, timeout=120
    )
    assert (result["result"], result["changes"]) == (True, {})
    assert (site.work / "calls").read_text() == "x\n" * 3


@pytest.mark.parametrize(
    ("comparison", "expected", "passes"),
    [
        ("contains", "kwargs", True),
        ("eq", "kwargs", False),
        ("data.subdict_match", "kwargs:size:4*", True),
        ("data.subdict_match", "kwargs:size:5*", False),
        ("nearly", "kwargs", False),
    ],
)
def test_comparisons(site, comparison, expected, passes):
    arguments = {"kwargs": {"size": 42}, "expected": expected, "compare_operator": comparison}
    assert site.state("loop.until_no_eval", "test.arg", timeout=0, **arguments)["result"] is passes


@pytest.mark.parametrize(
    ("condition", "words"),
    [("m_ret == 'a'", "was met"), ("m_ret == 'b'", "Timed out"), ("m_ret ==", "not a Python")],
)
def test_a_condition(site, condition, words):
    result = site.state("loop.until", "test.echo", m_args=["a"], condition=condition, timeout=0)
    assert (words in result["comment"], result["result"]) == (True, words == "was met")


def test_a_dry_run_calls_nothing(site):
    path = site.work / "called"
    result = site.state("loop.until", "file.touch", m_args=[str(path)], condition="1", test=True)
    assert (result["result"], path.exists()) == (None, False)
