"""Reading targets from CMake's file API, with paths made relative to the project."""

import json
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from evallock.text import decode

BUILD_FOLDER = ".cmake-build"
_API = ".cmake/api/v1"


class CompileGroup(Struct, frozen=True):
    language: str
    sources: list[str]
    fragments: list[str]
    definitions: list[str]
    folders: list[str]


class CMakeTarget(Struct, frozen=True):
    id: str
    name: str
    type: str
    dependencies: list[str]
    groups: list[CompileGroup]
    link_fragments: list[str]
    artifact_names: list[str]
    # These two start at the build folder, or with `./` at the top of the project.
    folder: str
    artifacts: list[str]
    generates_code: bool


def request_model(build: Path) -> None:
    (build / _API / "query").mkdir(parents=True)
    for kind in ("codemodel-v2", "cmakeFiles-v1"):
        (build / _API / "query" / kind).touch()


def read_targets(
    tree: Path, build: Path, read_file: Callable[[Path], bytes | None] = Path.read_bytes
) -> tuple[list[CMakeTarget], list[str]]:
    """The targets, and the files outside the project that CMake read to describe them."""
    replies = build / _API / "reply"

    def read(name: str) -> Any:
        text = decode(read_file(max(replies.glob(name)) if "*" in name else replies / name) or b"")
        return json.loads(text.replace(json.dumps(str(tree), ensure_ascii=False)[1:-1], "."))

    model = read("codemodel-v2-*.json")
    top = model["paths"]["source"]
    targets = [
        _target(read(entry["jsonFile"]), top) for entry in model["configurations"][0]["targets"]
    ]
    inputs = [entry["path"] for entry in read("cmakeFiles-v1-*.json")["inputs"]]
    return targets, [path for path in inputs if path.startswith("/")]


def _target(target: Any, top: str) -> CMakeTarget:
    sources = target.get("sources", [])

    def path_of(index: int) -> str:
        path: str = sources[index]["path"]
        return path if path.startswith(("/", "./")) else posixpath.join(top, path)

    groups = [
        CompileGroup(
            language=group["language"],
            sources=[path_of(index) for index in group["sourceIndexes"]],
            fragments=[part["fragment"] for part in group.get("compileCommandFragments", [])],
            definitions=[part["define"] for part in group.get("defines", [])],
            folders=[part["path"] for part in group.get("includes", [])],
        )
        for group in target.get("compileGroups", [])
    ]
    return CMakeTarget(
        id=target["id"],
        name=target["name"],
        type=target["type"],
        dependencies=[dependency["id"] for dependency in target.get("dependencies", [])],
        groups=groups,
        link_fragments=[p["fragment"] for p in target.get("link", {}).get("commandFragments", [])],
        artifact_names=[target["nameOnDisk"]] if "nameOnDisk" in target else [],
        folder=target["paths"]["build"],
        artifacts=[x["path"] for x in target.get("artifacts", [])],
        generates_code=any(source["path"].endswith(".rule") for source in sources),
    )
