"""The PATH of a repository's test scripts.

Some start their programs under Valgrind wherever they find it, and a program with a sanitizer
cannot run there. A verdict must not depend on what else a machine has installed.
"""

from evallock.grading.building.profiles import Profile

# Each folder that has Valgrind gives way to one with links to its other programs.
_WITHOUT_VALGRIND = """\
PATH=$(IFS=:; separator=
for folder in $PATH; do
    if [ -x "$folder/valgrind" ]; then
        links=WRITABLE/.programs$folder
        [ -d "$links" ] || { mkdir -p "$links"; ln -s "$folder"/* "$links"; rm "$links"/valgrind*; }
        folder=$links
    fi
    printf %s "$separator$folder"; separator=:
done)
"""


def path_setting(profile: Profile, writable: str) -> str:
    """Shell code. `writable` is a word of the shell that names a folder for the links."""
    return "" if profile.uses_valgrind else _WITHOUT_VALGRIND.replace("WRITABLE", writable)
