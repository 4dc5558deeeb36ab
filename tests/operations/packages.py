"""What users install, tried outside the checkout. `make test-packages` runs this after `make dist`."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from bench.harness.processes import ROOT, isolated_environment

DIST = ROOT / "dist"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def output(*command: str | Path, cwd: Path) -> str:
    return subprocess.check_output(command, cwd=cwd, env=isolated_environment(), text=True, timeout=900)


def assert_runs_the_demo(binary: Path) -> None:
    shown = output(binary, "demo", "--rows=50000", cwd=binary.parent)
    assert all(word in shown for word in ("uncached", "cold", "warm")), shown


@pytest.fixture
def unpacked(tmp_path: Path) -> Path:
    (archive,) = DIST.glob(f"cached-*-{sys.platform}-{ARCHITECTURE}.tar.gz")
    assert f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}" in (DIST / "SHA256SUMS").read_text()
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path / archive.name.removesuffix(".tar.gz")


def test_the_package_runs_the_demo(unpacked: Path) -> None:
    assert_runs_the_demo(unpacked / "cached")
    assert f"cached-{output('./cached', 'version', cwd=unpacked).split()[1]}-" in unpacked.name
    assert "CGO_ENABLED=0" in output("go", "version", "-m", "cached", cwd=unpacked)
    output("bash", "-n", "completions/cached.bash", cwd=unpacked)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is absent")
def test_systemd_accepts_the_unit(unpacked: Path) -> None:
    unit = unpacked / "cached.service"
    unit.write_text(unit.read_text().replace("/usr/local/bin", str(unpacked)))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, "cached.service" in checked.stderr) == (0, False), checked.stderr


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_clone_builds_and_runs_the_demo(tmp_path: Path) -> None:
    output("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone", cwd=tmp_path)
    # With -trimpath the compiled packages of `make dist` serve here too.
    subprocess.run(["make", "build"], cwd=tmp_path / "clone", env=os.environ | {"GOFLAGS": "-trimpath"}, check=True)
    binary = Path(shutil.move(tmp_path / "clone" / "bin" / "cached", tmp_path))
    shutil.rmtree(tmp_path / "clone")
    assert_runs_the_demo(binary)
