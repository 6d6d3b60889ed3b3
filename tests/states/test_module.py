def test_the_older_syntax_passes_named_and_extra_arguments(site):
    result = site.state("module.run", "test.arg", args=[1], kwargs={"a": 2})
    assert result["changes"] == {"ret": {"args": [1], "kwargs": {"a": 2}}}
    site.state("module.run", "file.write", path=str(site.work / "f"), args=["one", "two"])
    assert (site.work / "f").read_text() == "one\ntwo\n"


def test_one_function_can_be_called_twice(site):
    result = site.state("module.run", "a", **{"test.echo:1": ["x"], "test.echo:2": [{"text": "y"}]})
    assert result["changes"] == {"test.echo:1": "x", "test.echo:2": "y"}


def test_a_failure_deep_in_the_answer_fails_the_state(site):
    result = site.state("module.run", "a", **{"test.arg": [{"step": {"retcode": 1}}]})
    assert result["result"] is False


def test_a_dry_run_calls_nothing(site):
    result = site.state("module.run", "file.touch", m_name=str(site.work / "f"), test=True)
    assert result["result"] is None
    assert not (site.work / "f").exists()
