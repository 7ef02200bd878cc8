// Whether this window needs the server. A file search can take minutes on a busy machine, so it
// only adds to what is found by name.

import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

/** Many folders have a diff or a manifest.json. Only a project needs to hear of a missing server. */
export type Need = "maybe" | "project";

const MARKERS = ["evallock.toml", "harness/harness.lock.json"];
const HINTS = ["manifest.json", "golden"];
const ANY_MARKER = `**/{${MARKERS.join(",")}}`;

export function watchForProjects(want: (need: Need) => void): vscode.Disposable {
  const lookAround = (folder: string) => {
    if (foldersUpFrom(folder).some((each) => holdsAny(each, MARKERS))) {
      want("project");
    } else if (holdsAny(folder, HINTS)) {
      want("maybe");
    }
  };
  const onFolders = async () => {
    for (const folder of vscode.workspace.workspaceFolders ?? []) {
      lookAround(folder.uri.fsPath);
    }
    if ((await vscode.workspace.findFiles(ANY_MARKER, "**/node_modules/**", 1)).length > 0) {
      want("project");
    }
  };
  const onDocument = ({ uri, languageId }: vscode.TextDocument) => {
    if (uri.scheme === "file") {
      lookAround(path.dirname(uri.fsPath));
    }
    if (languageId === "diff") {
      want("maybe");
    }
  };
  void onFolders();
  vscode.workspace.textDocuments.forEach(onDocument);
  const watcher = vscode.workspace.createFileSystemWatcher(ANY_MARKER, false, true, true);
  return vscode.Disposable.from(
    watcher,
    watcher.onDidCreate(() => want("project")),
    vscode.workspace.onDidChangeWorkspaceFolders(onFolders),
    vscode.workspace.onDidOpenTextDocument(onDocument),
  );
}

function foldersUpFrom(folder: string): string[] {
  const parent = path.dirname(folder);
  return parent === folder ? [folder] : [folder, ...foldersUpFrom(parent)];
}

function holdsAny(folder: string, names: string[]): boolean {
  return names.some((name) => existsSync(path.join(folder, name)));
}
