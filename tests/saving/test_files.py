import io
import os
import pickle
import stat

import pytest

from semiparsim import SingleIndexModel

resource = pytest.importorskip("resource")


@pytest.fixture
def results(frame):
    return SingleIndexModel.from_formula("y ~ x1 + x2", frame).fit()


def test_a_write_that_fails_half_way_leaves_the_earlier_file(results, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut short an import's cache too
    path = tmp_path / "fit"
    path.write_bytes(b"earlier")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*fit'"):
            results.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_stay(results, tmp_path):
    path, link, new = tmp_path / "fit", tmp_path / "link", tmp_path / "new"
    path.touch()
    results.save(str(new))
    assert new.stat().st_mode == path.stat().st_mode
    path.chmod(0o600)
    link.symlink_to("fit")
    results.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert results.load(path).params.equals(results.params)


def test_a_read_only_file_is_not_replaced(results, tmp_path):
    path = tmp_path / "fit"
    path.touch(0o400)
    if os.access(path, os.W_OK):
        pytest.skip("root may write to any file")
    with pytest.raises(PermissionError):
        results.save(path)
    assert path.read_bytes() == b""


def test_file_objects_and_pipes_are_written_to(results, tmp_path):
    effects, buffer, pipe = results.get_margeff(), io.BytesIO(), tmp_path / "pipe"
    effects.save(buffer)
    assert pickle.loads(buffer.getvalue()).params.equals(effects.params)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        effects.save(pipe)
        assert reader.read() == buffer.getvalue()
