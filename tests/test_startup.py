"""Short cuts of a command's start and end, which must change nothing but its speed."""

import subprocess
import sys
from textwrap import dedent

import pytest

from saltern import ops


def python(code, *args):
    argv = [sys.executable, "-c", dedent(code), *map(str, args)]
    return subprocess.run(argv, capture_output=True, text=True)


def test_a_postponed_module_is_imported_by_its_first_use():
    done = python("""
        import sys
        from saltern.startup import postponing
        with postponing("colorsys", "netrc"):
            import colorsys
            from netrc import NetrcParseError
        print("colorsys" in sys.modules, NetrcParseError is sys.modules["netrc"].NetrcParseError)
        print(colorsys.rgb_to_hsv(0, 0, 1)[2], "colorsys" in sys.modules)
    """)
    assert done.stdout == "False True\n1 True\n", done.stderr


def test_a_hidden_module_is_there_afterwards():
    done = python("""
        from saltern.startup import hiding
        with hiding("colorsys"):
            try:
                import colorsys
            except ImportError:
                print("missing")
        import colorsys
    """)
    assert (done.stdout, done.returncode) == ("missing\n", 0)


def test_the_end_keeps_output_status_and_exit_handlers():
    done = python("""
        import atexit
        from saltern.startup import end
        atexit.register(print, "last")
        print("first")
        end(3)
    """)
    assert (done.stdout, done.returncode) == ("first\nlast\n", 3)


def test_the_end_needs_no_open_streams():
    code = "import sys, saltern.startup as s; sys.stdout.close(); sys.stderr = None; s.end(0)"
    assert python(code).returncode == 0


def test_the_end_waits_for_threads():
    done = python("""
        import threading
        from saltern.startup import end
        threading.Thread(target=lambda: threading.main_thread().join() or print("done")).start()
        end(0)
    """)
    assert done.stdout == "done\n"


def test_a_file_that_a_users_module_left_open_is_written(tmp_path):
    (tmp_path / "minion").write_text(f"root_dir: {tmp_path}\nid: one\nmaster: 127.0.0.1\n")
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/notes.py").write_text(
        f"import sys\ndef add():\n    sys.notes = open('{tmp_path}/notes', 'w')\n"
        "    sys.notes.write('kept')\n"
    )
    options = "--local", "-c", tmp_path, "-m", tmp_path, "notes.add"
    done = python("from saltern.cli.salt_call import main; main()", *options)
    assert (done.returncode, (tmp_path / "notes").read_text()) == (0, "kept"), done.stderr


@pytest.mark.parametrize("name", ops.__all__)
def test_every_name_of_ops_is_found(name):
    assert getattr(ops, name) is ops.__getattr__(name)
