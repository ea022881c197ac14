"""ptflow installed in each of three ways, into temporary folders. `./dev distcheck` runs these."""

import os
import shutil
from pathlib import Path

import pytest

from support.build import BUILD, ROOT
from support.process import run

BUILD_SECONDS = 1200
LEFT_OUT = {"cmocka.pc", "libbpf.pc", "libdebuginfod.pc", "ncursesw.pc"}

os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(scope="session")
def from_clone(tmp_path_factory):
    """The prefix that `meson install` fills from the ordinary build."""
    stage = tmp_path_factory.mktemp("clone")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    return next(stage.glob("**/bin/ptflow")).parents[1]


def without_optional_libraries(folder):
    """An environment in which pkg-config knows every library but the optional and the test ones."""
    folder.mkdir()
    places = run("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":")
    known = {file.name: file for place in reversed(places) for file in Path(place).glob("*.pc")}
    for name in known.keys() - LEFT_OUT:
        (folder / name).symlink_to(known[name])
    return {**os.environ, "PKG_CONFIG_LIBDIR": str(folder), "CMAKE": "false"}


@pytest.fixture(scope="session")
def from_tarball(tmp_path_factory):
    """The prefix of the last commit's tarball, built without anything optional and then deleted."""
    if not (ROOT / ".git").exists():
        pytest.skip("meson dist needs a clone")
    prefix, work = tmp_path_factory.mktemp("tarball"), tmp_path_factory.mktemp("work")
    shutil.rmtree(BUILD / "meson-dist", ignore_errors=True)
    run("meson", "dist", "-C", BUILD, "--no-tests", "--allow-dirty", "--formats=gztar")
    run("tar", "-xf", *BUILD.glob("meson-dist/*.tar.gz"), "--strip-components=1", cwd=work)
    # libdw's own entry needs liblzma's, which therefore cannot be hidden.
    run("meson", "setup", "build", f"--prefix={prefix}", "-Dlzma=disabled", "-Doptimization=0",
        "-Ddebug=false", "--werror", cwd=work, env=without_optional_libraries(work / "pc"))
    run("meson", "install", "-C", "build", cwd=work, timeout=BUILD_SECONDS)
    assert not (work / "build/tests").exists()
    shutil.rmtree(work)
    return prefix


@pytest.fixture(scope="session")
def deb(tmp_path_factory):
    if not Path("/etc/debian_version").exists():
        pytest.skip("needs Debian")
    build = tmp_path_factory.mktemp("package")
    quick = {"PTFLOW_BUILD": str(build), "DEB_BUILD_OPTIONS": "noopt noautodbgsym"}
    result = run(ROOT / "dev", "package", env={**os.environ, **quick}, timeout=BUILD_SECONDS)
    return Path(result.stdout.strip())


@pytest.fixture(scope="session")
def from_deb(deb, tmp_path_factory):
    stage = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", deb, stage)
    return stage / "usr"


@pytest.fixture(params=["from_clone", "from_tarball", "from_deb"])
def prefix(request):
    return request.getfixturevalue(request.param)
