"""Projects with one repository case, made without `evallock add`, which would build them."""

import evallock
from demo.spans import FIRST, HISTORY, write_history
from tests.support import Folder, diff

LOOSE = "left.begin <= right.end && right.begin <= left.end"
STRICT = "left.begin < right.end && right.begin < left.end"
HALF_STRICT = "left.begin <= right.end && right.begin < left.end"
TOUCHING = HISTORY[1][2]


def edit(path, old, new, files=FIRST):
    assert old in files[path]
    return diff(path, files[path], files[path].replace(old, new, 1))


def overlap_patch(body, before=""):
    """A diff that gives overlap() this body, and puts code before its namespace."""
    source = FIRST["src/span.cpp"]
    patched = source.replace(f"return {LOOSE};", body).replace(
        "namespace", f"{before}\nnamespace", 1
    )
    return diff("src/span.cpp", source, patched)


FIX = overlap_patch(f"return {STRICT};")


class RepositoryProject(Folder):
    """The case `fix` is about the last commit of a repository that lies beside the project."""

    def __init__(self, folder, start=None, fix=TOUCHING, *, base=FIRST, **keys):
        super().__init__(folder.below("project").path)
        self.clone = Folder(folder / "the clone")
        history = [("first", "First", base), ("start", "Start", {"NEWS": "", **(start or {})})]
        write_history(self.clone.path, [*history, ("fix", "Touching spans overlap", fix)])
        case = {
            "id": "fix",
            "prompt": "tasks/fix.md",
            "repository": {
                "url": "../the clone",
                "commit": self.clone.git("rev-parse", "start").strip(),
            },
            "sources": ["include/**", "src/**", "CMakeLists.txt"],
            "show": ["src/span.cpp"],
            "hidden_patch": "oracles/tests.diff",
            "cmake": {"options": ["-DSPANS_BUILD_TESTS=ON"]},
            "fail_to_pass": ["span"],
            "pass_to_pass": ["parse"],
            "canaries": [{"patch": "oracles/reference.diff", "expect": "PASS"}],
        }
        self.write(
            {
                "evallock.toml": "",
                "golden/fix.json": case | keys,
                "tasks/fix.md": "Spans that only touch must not overlap.\n",
                "oracles/tests.diff": self.clone.git("diff", "start", "fix", "--", "tests"),
                "oracles/reference.diff": self.clone.git("diff", "start", "fix", "--", ":!tests"),
            }
        )

    def with_keys(self, **keys):
        return self.write({"golden/fix.json": self.json("golden/fix.json") | keys})

    def grade(self, patch):
        return evallock.grade(patch, project=self.path)
