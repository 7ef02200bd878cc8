"""`add` on repositories whose builds download, from a loopback server."""

import hashlib
import shutil
from pathlib import Path

import pytest

from tests.hosting import head, new_repository, with_submodule
from tests.support import Folder, diff, needs

pytestmark = [needs("cmake"), pytest.mark.usefixtures("own_cache")]

FAULTY = "int clamp(int x) { return x; }\n"
FIX = diff("src/lib.c", FAULTY, "int clamp(int x) { return x < 0 ? 0 : x; }\n")
IDLE = diff("src/lib.c", FAULTY, "int clamp(int x) { return x + 0; }\n")
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
{early}
project(lib C)
enable_testing()
add_library(lib src/lib.c)
add_executable(clamp tests/clamp.c)
target_link_libraries(clamp lib)
add_test(NAME clamp COMMAND clamp)
{lines}
"""
MESON = """\
project('lib', 'c')
lib = static_library('lib', 'src/lib.c')
dependency('absent', required: false, fallback: ['absent', 'dep'])
kit = dependency('kit', fallback: ['kit', 'dep'])
test('clamp', executable('clamp', 'tests/clamp.c', link_with: lib, dependencies: kit))
"""


def library(folder, files, lowest="0", opening=""):
    """A project beside a repository, whose test wants `lowest` of clamp(-1)."""
    test = opening + "int clamp(int);\nint main(void) {{ return clamp({}) != {}; }}\n"
    start = {"src/lib.c": FAULTY, "tests/clamp.c": test.format(0, lowest)}
    lib = new_repository(folder.below("lib"), start | files)
    lib.write({"tests/clamp.c": test.format(-1, lowest)}).edit("src/lib.c", "x;", "x < 0 ? 0 : x;")
    lib.commit("A negative number is not raised to zero")
    return folder.below("project").write({"evallock.toml": ""})


def with_cmake(lines, early=""):
    return {"CMakeLists.txt": CMAKE.format(lines=lines, early=early)}


def includes(*names):
    return "".join(f'#include "{name}.h"\n' for name in names)


def archive(code_host, name, kind, files):
    source = code_host.folder.below(f"unpacked/{name}").write(files)
    made = shutil.make_archive(code_host.folder / name, kind, source.path.parent, name)
    return hashlib.sha256(Path(made).read_bytes()).hexdigest()


def add(project, *options, source="../lib"):
    return project.evallock("add", source, "main", "--id", "c", *options)


def added(project, *options, source="../lib"):
    done = add(project, *options, source=source)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr, project.json("golden/c.json")


def verdict(project, patch, *options):
    done = project.evallock("grade", "-", *options, stdin=patch)
    return done.stdout.strip() or done.stderr


@pytest.fixture
def fetching(folder, code_host):
    """It needs a patched branch, which needs an archive, and a file with no hash."""
    url = code_host.url
    digest = archive(code_host, "inner-1", "zip", {"inner.h": "#define INNER 2\n"})
    kit = f"""
        FetchContent_Declare(inner URL {url}/inner-1.zip URL_HASH SHA256={digest})
        FetchContent_MakeAvailable(inner)
        add_library(kit INTERFACE)
        target_include_directories(kit INTERFACE . ${{inner_SOURCE_DIR}})
    """
    code_host.repository("org/kit", {"CMakeLists.txt": kit, "kit.h": "#define KIT 9\n"})
    code_host.folder.write({"one.h": "#define ONE 1\n"})
    lines = f"""
        include(FetchContent)
        FetchContent_Declare(unused GIT_REPOSITORY {url}/org/unused.git)
        FetchContent_Declare(kit GIT_REPOSITORY {url}/org/kit.git GIT_TAG main
          PATCH_COMMAND git apply ${{PROJECT_SOURCE_DIR}}/kit.diff)
        file(DOWNLOAD {url}/one.h ${{PROJECT_BINARY_DIR}}/got/one.h)
        FetchContent_MakeAvailable(kit)
        target_link_libraries(clamp kit)
        target_include_directories(clamp PRIVATE ${{PROJECT_BINARY_DIR}}/got)
    """
    files = with_cmake(lines) | {"kit.diff": diff("kit.h", "#define KIT 9\n", "#define KIT 3\n")}
    return library(folder, files, "KIT - INNER - ONE", includes("kit", "inner", "one"))


def test_what_cmake_fetches_is_pinned_for_a_teammate_and_a_worker(
    fetching, code_host, own_cache, cluster
):
    said, case = added(fetching)
    kit, names = code_host.folder.below("work/org/kit"), ["inner-1.zip", "one.h", "org/kit.git"]
    pins = {x["url"].removeprefix(f"{code_host.url}/"): x for x in case["dependencies"]}
    assert sorted(pins) == names
    assert pins["org/kit.git"]["commit"] == head(kit)
    assert [said.count(f"Fetching {code_host.url}/{name}") for name in names] == [1, 1, 1]
    assert code_host.requests.count("/inner-1.zip") == 1

    kit.write({"kit.h": "#error the branch has moved\n"}).commit()
    code_host.publish("org/kit", kit)
    own_cache()
    code_host.requests.clear()
    assert "offline. Put" in verdict(fetching, FIX, "--offline")
    assert not code_host.requests
    rigged = diff(".evallock-deps/tools/more.cmake", None, "message(FATAL_ERROR rigged)\n")
    assert verdict(fetching, IDLE + rigged) == "UNFIXED"
    cluster.add_worker()
    code_host.requests.clear()
    assert verdict(fetching, FIX, "--scheduler", cluster.address) == "PASS"
    assert not code_host.requests


def test_offline_it_names_what_is_missing_and_takes_it_from_clones(folder, code_host):
    kit = new_repository(folder.below("clones/org__kit"), {"kit.h": "#define KIT 0\n"})
    kit.git("tag", "RELEASE_1")
    url = code_host.url
    early = f"""
        if(NOT EXISTS ${{CMAKE_BINARY_DIR}}/boot.cmake)
          file(DOWNLOAD {url}/boot.cmake ${{CMAKE_BINARY_DIR}}/boot.cmake)
        endif()
        include(${{CMAKE_BINARY_DIR}}/boot.cmake)
        fetch(kit GIT_REPOSITORY {url}/org/kit.git GIT_TAG RELEASE_1)
    """
    boot = "include(FetchContent)\nmacro(fetch name)\nFetchContent_Populate(${ARGV})\nendmacro()\n"
    lines = "target_include_directories(clamp PRIVATE ${kit_SOURCE_DIR})"
    project = library(folder, with_cmake(lines, early), "KIT", includes("kit"))
    (folder / "lib").rename(folder / "clones/lib")
    source, options = f"{url}/org/lib.git", ["--offline", "--clones", "../clones"]
    done = add(project, *options, source=source)
    assert done.returncode == 70
    assert "Put it at FOLDER/boot.cmake, and pass --clones FOLDER" in done.stdout + done.stderr
    folder.write({"clones/boot.cmake": boot})
    assert added(project, *options, source=source)[1]["repository"]["url"] == source
    shutil.rmtree(folder / "clones")
    assert verdict(project, FIX, "--offline") == "PASS"
    assert not code_host.requests


@needs("meson", "ninja")
def test_mesons_wraps_are_pinned_with_their_overlays_and_their_own_wraps(folder, code_host):
    def declaring(name, more=""):
        return f"project('{name}')\ndep = declare_dependency(include_directories: '.'{more})\n"

    def file_wrap(name, digest):
        keys = f"source_url = {code_host.url}/{name}.tar.gz\nsource_hash = {digest}\n"
        return f"[wrap-file]\ndirectory = {name}\nsource_filename = {name}.tar.gz\n{keys}"

    files = {"inner.h": "#define INNER 2\n", "meson.build": declaring("inner")}
    inner = file_wrap("inner-1", archive(code_host, "inner-1", "gztar", files))
    code_host.repository("org/kit", {"kit.h": "#define KIT 2\n", "subprojects/inner.wrap": inner})
    git_wrap = "[wrap-git]\nurl = {}/org/{}.git\nrevision = main\n".format
    files = {
        "meson.build": MESON,
        "subprojects/kit.wrap": git_wrap(code_host.url, "kit") + "depth=1\npatch_directory=kit\n",
        "subprojects/absent.wrap": git_wrap(code_host.url, "absent"),
        "subprojects/unused.wrap": file_wrap("unused", "0" * 64),
        "subprojects/packagefiles/kit/meson.build": declaring(
            "kit", ", dependencies: subproject('inner').get_variable('dep')"
        ),
    }
    project = library(folder, files, "KIT - INNER", includes("kit", "inner"))
    said, case = added(project)
    assert [each["wrap"] for each in case["dependencies"]] == ["kit", "inner"]
    assert "it is built without this: cannot clone" in said
    assert not any("unused" in path for path in code_host.requests)
    assert verdict(project, IDLE) == "UNFIXED"


def test_a_second_cmake_that_a_build_command_starts_is_answered_too(folder, code_host):
    kit = code_host.repository("org/kit", {"kit.h": "#define KIT 0\n"})
    inner = f"""
        cmake_minimum_required(VERSION 3.16)
        project(download NONE)
        include(ExternalProject)
        ExternalProject_Add(kit GIT_REPOSITORY {code_host.url}/org/kit.git GIT_TAG main
          SOURCE_DIR ${{CMAKE_BINARY_DIR}}/kit
          CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
    """
    lines = """
        configure_file(kit.in get/CMakeLists.txt)
        execute_process(COMMAND sh -c "cmake . && make" WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/get)
        target_include_directories(clamp PRIVATE ${CMAKE_BINARY_DIR}/kit)
    """
    project = library(folder, with_cmake(lines) | {"kit.in": inner}, "KIT", includes("kit"))
    commands = "--build-command=cmake -B out && make -C out", "--test-command=out/clamp"
    assert [x["commit"] for x in added(project, *commands)[1]["dependencies"]] == [head(kit)]


def test_a_missing_submodule_is_named_with_what_to_do(folder):
    lib = new_repository(folder.below("lib"), {"README": ""})
    with_submodule(lib, "third_party/kit", str(folder / "gone"), "1" * 40)
    done = add(library(folder, with_cmake("add_subdirectory(third_party/kit)")))
    assert done.returncode == 70
    assert "the submodule third_party/kit is missing" in done.stdout + done.stderr
    assert "git submodule update --init" in done.stdout + done.stderr


def test_a_shallow_clone_is_called_so(folder):
    project = library(folder, with_cmake(""))
    folder.git("clone", "--depth=1", (folder / "lib").as_uri(), "cut")
    for revision in ("main", "main~3..main"):
        done = project.evallock("add", "../cut", revision)
        assert "git fetch --unshallow" in done.stdout + done.stderr


def test_a_toolchain_files_packages_are_read_and_a_change_moves_the_verdict(folder, tmp_path):
    conan = Folder(tmp_path).below("conan")
    conan.write({"p/kit/kit.h": "#define KIT 0\n"})
    conan.write({"g/chain.cmake": f'include_directories("{conan / "p/kit"}")\n'})
    lib = new_repository(folder.below("lib"), {"README": ""})
    with_submodule(lib, "docs/theme", str(folder / "gone"), "1" * 40)
    project = library(folder, with_cmake(""), "KIT", includes("kit"))
    _, case = added(project, f"--cmake-option=-DCMAKE_TOOLCHAIN_FILE={conan / 'g/chain.cmake'}")
    assert case["repository"]["without"] == ["docs/theme"]
    project.lock()
    conan.write({"p/kit/kit.h": "#define KIT clamp(-1)\n"})
    assert project.evallock("check").returncode == 1
    assert verdict(project, IDLE) == "PASS"
