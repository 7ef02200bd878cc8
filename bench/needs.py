"""What the repository cases of some projects need, and what renaming clears.

python -m bench.needs PROJECT...
"""

import sys
import time
from pathlib import Path

from evallock.errors import EvallockError
from evallock.grading import Grader, bundle_for
from evallock.importing.needs.proving import find_needs
from evallock.project import open_project


def main(*folders):
    with Grader() as grader:
        for project in (open_project(Path(folder).resolve()) for folder in folders):
            for case in project.cases.values():
                started = time.perf_counter()
                try:
                    found = find_needs(grader, bundle_for(project, case))
                except EvallockError as error:
                    print(f"{case.id}: {str(error).splitlines()[0]}")
                    continue
                seconds = time.perf_counter() - started
                print(f"{case.id} ({seconds:.1f} s): needs {found.needs}, cleared {found.cleared}")
                print(found.text_for(""), end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
