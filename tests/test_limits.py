import sys

import pytest

from semiparsim import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")

V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/user.slice/run.scope", {f"user.slice/run.scope/{V2}": 1000, f"user.slice/{V2}": 4000}),
        ("0::/slurm/job/step", {f"slurm/job/step/{V2}": "max", f"slurm/job/{V2}": 1000, f"other/{V2}": 2}),
        ("0::/", {V2: 1000}),
        ("5:cpu:/a\n4:memory:/job/step\n0::/", {f"memory/job/{V1}": 1000, f"memory/a/{V1}": 2}),
        ("4:cpu,memory:/a:b", {f"cpu,memory/a:b/{V1}": 1000, f"cpu,memory/{V1}": 2**63 - 4096}),
        ("4:memory:/docker/hidden", {f"memory/{V1}": 1000}),
    ],
    ids=["systemd", "slurm", "container", "slurm v1", "shared mount v1", "container v1"],
)
def test_the_tightest_cap_above_the_process_counts(monkeypatch, tmp_path, own, files):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    assert limits.memory_limit() == 500


def test_a_kernel_without_cgroups_sets_no_cap(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "absent")
    assert limits.memory_limit() > 2**25
