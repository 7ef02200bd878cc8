"""The options of every command that may clone or download."""

from argparse import Action, ArgumentParser, Namespace
from pathlib import Path

from evallock.errors import UsageError
from evallock.host.network import CLONES_VARIABLE, OFFLINE_VARIABLE, add_clone_folder, go_offline


class _GoOffline(Action):
    def __call__(
        self, parser: ArgumentParser, arguments: Namespace, value: object, flag: object = None
    ) -> None:
        go_offline()


class _AddCloneFolder(Action):
    def __call__(
        self, parser: ArgumentParser, arguments: Namespace, value: object, flag: object = None
    ) -> None:
        folder = Path(str(value))
        if not folder.is_dir():
            raise UsageError(f"--clones {folder} is not a folder.")
        arguments.clones = [*arguments.clones, folder]
        add_clone_folder(folder)


def add_fetching_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--offline",
        action=_GoOffline,
        nargs=0,
        help=f"neither clone nor download, and say what is missing (default: ${OFFLINE_VARIABLE})",
    )
    parser.add_argument(
        "--clones",
        action=_AddCloneFolder,
        default=[],
        metavar="FOLDER",
        help=f"a clone, or a folder of clones and downloaded files (also: ${CLONES_VARIABLE})",
    )
