"""Folders and toolchain files that a case's options name."""

import shutil

import pytest

from evallock.project.outside import readable_for
from evallock.project.schema import Case, CMake
from evallock.runs.drift import drift_today
from tests.repositories import RepositoryProject

LOCK = "harness/harness.lock.json"


def readable(*options):
    return readable_for(Case("a", "a.md", ("a.c",), cmake=CMake(options=options)))


def findings(project):
    return [(found["code"], found["severity"]) for found in project.findings()]


@pytest.fixture
def conan(folder):
    packages = folder / "packages"
    return folder.write(
        {
            "generators/toolchain.cmake": "set(CMAKE_PREFIX_PATH ${CMAKE_CURRENT_LIST_DIR})",
            "generators/kit-data.cmake": f'set(kit_FOLDER "{packages}/kit")\n# "{packages}/other"',
            "generators/notes.txt": "",
            "packages/kit/include/kit.h": "",
            "packages/other/other.h": "",
        }
    )


@pytest.fixture
def project(conan):
    option = f"-DCMAKE_TOOLCHAIN_FILE={conan / 'generators/toolchain.cmake'}"
    project = RepositoryProject(conan, cmake={"options": [option]})
    project.lock()
    return project


def test_a_toolchain_file_opens_what_it_leads_to_and_no_more(conan):
    names = "generators/kit-data.cmake", "generators/toolchain.cmake", "packages/kit"
    assert readable("--toolchain", str(conan / names[1])) == [str(conan / x) for x in names]


def test_vcpkg_brings_its_installed_packages(folder):
    toolchain = "scripts/buildsystems/vcpkg.cmake"
    folder.write({toolchain: "", ".vcpkg-root": "", "installed/a.h": "", "downloads/a.zip": ""})
    found = readable(f"-DCMAKE_TOOLCHAIN_FILE:FILEPATH={folder / toolchain}")
    assert found == [str(folder / name) for name in (".vcpkg-root", "installed", "scripts")]


def test_paths_are_found_in_lists_and_flags(tmp_path):
    a, b, c, out = (tmp_path / name for name in ("a", "b", "c", "out"))
    for path in (a, b, c, out):
        path.mkdir()
    options = f"-DCMAKE_PREFIX_PATH={a}/;/usr;/gone", f"-DCMAKE_C_FLAGS=-O1 -I{b} -isystem {c}"
    assert readable(*options, f"-DCMAKE_INSTALL_PREFIX={out}") == [str(a), str(b), str(c)]


def test_neither_the_home_folder_nor_what_a_librarys_sources_name_is_opened(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.path))
    words = f'set(X "{folder / "private"}")'
    folder.write({"private/key": "", "lib/a": "", "kit/CMakeLists.txt": "", "kit/x.cmake": words})
    found = readable(f"-DA={folder.path}", f"-DB={folder / 'kit'}")
    assert found == [str(folder / "kit"), str(folder / "lib")]


@pytest.mark.parametrize(
    "path", ["generators/toolchain.cmake", "packages/kit/include/kit.h", "packages/kit/new.h"]
)
def test_a_change_is_drift_until_it_is_accepted(conan, project, path):
    named = str(conan / "generators/toolchain.cmake")
    conan.write({"packages/other/other.h": "unrelated"})
    assert findings(project) == []
    conan.write({path: "# changed"})
    assert findings(project) == [("drift", "error")]
    assert list(drift_today(project.load(), ["fix"], None).grading.files) == [named]
    assert f"changed  {named}" in project.evallock("lock", named).stdout
    assert findings(project) == []


def test_a_machine_without_it_keeps_the_locked_hash_and_grades_nothing(conan, project):
    locked = project.read(LOCK)
    shutil.rmtree(conan / "generators")
    assert findings(project) == [("outside", "warning")]
    project.lock()
    assert project.read(LOCK) == locked
    done = project.evallock("grade", "oracles/reference.diff")
    assert done.returncode == 70
    assert "toolchain.cmake is not on this machine" in done.stderr


def test_an_older_lock_holds_with_a_warning(project):
    project.write({LOCK: {k: v for k, v in project.json(LOCK).items() if k != "outside"}})
    assert findings(project) == [("outside", "warning")]
