"""No module imports itself through others, even from inside a function."""

from graphlib import CycleError, TopologicalSorter

import grimp


def find_circle(package):
    """Imports under `TYPE_CHECKING` never run, so they do not count."""
    graph = grimp.build_graph(package, exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_there_is_no_circle():
    assert find_circle("saltern") == []


def test_a_circle_through_a_lazy_import_is_found(tmp_path, monkeypatch):
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("import circular.b")
    (package / "b.py").write_text("def f():\n    import circular.a")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(find_circle("circular")) == {"circular.a", "circular.b"}
