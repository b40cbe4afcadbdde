import os
import signal
import stat
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest

from hf_selfood.outputs import replacing, replacing_files, scratch_folder, whole_files

OLD, NEW = {"a": "old a", "b": "old b", "stale": "old"}, {"a": "new a", "b": "new b", "extra": "new"}


def write(path, text):
    with replacing(path) as partial:
        partial.write_text(text)


def save(folder, files):
    with replacing_files(folder, lambda folder, names: OLD | NEW) as staged:
        for name, text in files.items():
            (staged / name).write_text(text)


def saved(folder):
    with whole_files(folder) as place:
        return {name: (place / name).read_text() for name in OLD | NEW if (place / name).exists()}


def names(folder):
    return {path.name for path in folder.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def python(code, *arguments, **options):
    """A process that imports nothing heavy, and so starts quickly."""
    command = [sys.executable, "-c", f"import os, signal, sys\nfrom hf_selfood.outputs import *\n{code}", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], **options).returncode


def test_a_file_keeps_its_mode_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o600)
    for link, target in [("link", "real"), ("dangling", "later/file")]:
        (tmp_path / link).symlink_to(target)
        write(tmp_path / link, "new")
        assert (tmp_path / link).is_symlink() and (tmp_path / target).read_text() == "new"
    assert mode(tmp_path / "real") == 0o600 and names(tmp_path) == {"real", "link", "dangling", "later"}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    write("~/out", "new")
    save("~/folder", NEW)
    assert names(tmp_path) == {"out", "folder"}


def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=write, args=(tmp_path / "pipe", "new"), daemon=True)
    writer.start()
    assert (tmp_path / "pipe").read_text() == "new" and (tmp_path / "pipe").is_fifo()
    writer.join()


@pytest.mark.parametrize(("how", "expected"), [("a", "old new end"), ("w", "new end")])
def test_a_redirected_stdout_keeps_its_place(tmp_path, how, expected):
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open(how) as log:
        python("with replacing('/dev/stdout') as path: path.write_text('new ')\nprint(end='end')", stdout=log)
    assert (tmp_path / "log").read_text() == expected


@pytest.mark.parametrize(
    ("handler", "code"), [("signal.SIG_DFL", -signal.SIGTERM), ("lambda *arguments: sys.exit(7)", 7)]
)
def test_sigterm_leaves_the_old_file_alone_and_ends_a_program_as_it_would_have(tmp_path, handler, code):
    (tmp_path / "out").write_text("old")
    program = f"""
signal.signal(signal.SIGTERM, {handler})
with replacing(sys.argv[1]) as path:
    path.write_text("private")
    signal.raise_signal(signal.SIGTERM)"""
    assert python(program, tmp_path / "out") == code
    assert names(tmp_path) == {"out"} and (tmp_path / "out").read_text() == "old"


def test_the_next_output_clears_what_a_killed_process_left_but_not_work_in_progress(tmp_path):
    killed = "with replacing(sys.argv[1]) as path: path.write_text('private'); signal.raise_signal(signal.SIGKILL)"
    with scratch_folder(tmp_path) as live:
        (live / "work").touch()
        python(killed, tmp_path / "out")
        assert len(names(tmp_path)) == 2
        write(tmp_path / "out", "new")
        assert names(tmp_path) == {"out", live.name}


STOPPED_SAVE = f"""
steps = iter(range(int(sys.argv[2]), -99, -1))
def stop(event, arguments):
    if event in ("os.rename", "os.link", "os.remove") and next(steps) == 0:
        signal.raise_signal(int(sys.argv[3]))
signal.signal(signal.SIGINT, signal.default_int_handler)
with replacing_files(sys.argv[1], lambda folder, names: {list(OLD)}) as staged:
    for name, text in {NEW}.items():
        (staged / name).write_text(text)
    sys.addaudithook(stop)
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_save_stopped_at_any_step_leaves_all_the_old_files_or_all_the_new(tmp_path, how):
    (tmp_path / "notes").write_text("mine")
    outcomes = []
    for step in count():
        save(tmp_path, OLD)
        assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {*OLD, "notes"}
        code = python(STOPPED_SAVE, tmp_path, str(step), str(how.value), stderr=subprocess.DEVNULL)
        outcomes.append([OLD, NEW].index(saved(tmp_path)))
        if how != signal.SIGKILL:
            assert names(tmp_path) == {*[OLD, NEW][outcomes[-1]], "notes"}
        if code == 0:
            break
        assert code == -how
    assert outcomes[0] == 0 and len(outcomes) > 9 and set(outcomes[1:]) == {1}


def test_a_set_keeps_its_modes_and_needs_no_hard_links(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    save(tmp_path, OLD)
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "b").chmod(0o664)
    save(tmp_path, NEW)
    assert saved(tmp_path) == NEW and [mode(tmp_path / name) for name in NEW] == [0o600, 0o664, 0o600]


def test_a_file_outside_the_old_set_is_never_replaced_by_another(tmp_path):
    save(tmp_path, OLD)
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="holds notes"):
        save(tmp_path, NEW | {"notes": "ours"})
    assert saved(tmp_path) == OLD and (tmp_path / "notes").read_text() == "mine"
    save(tmp_path, NEW | {"notes": "mine"})
    assert saved(tmp_path) == NEW
