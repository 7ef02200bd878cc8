// Palette commands and buttons. Each only finds its arguments, and calls the server.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Connection } from "./connection";
import { isInside } from "./locate";

const LOCKED_SCHEME = "evallock-locked";

export function registerCommands(connection: Connection): vscode.Disposable {
  const lockedTexts = new LockedTexts();
  const onProject = (name: string) => () => connection.run(name, activeProject(connection));
  const commands = {
    grade: onFile((uri) => connection.run("grade", { uri: uri.toString() })),
    compare: onFile(async (uri) => {
      const text = await connection.run<string>("lockedText", { uri: uri.toString() });
      if (text !== undefined) {
        const title = `${path.basename(uri.path)} (locked ↔ current)`;
        await vscode.commands.executeCommand(
          "vscode.diff",
          lockedTexts.offer(uri, text),
          uri,
          title,
        );
      }
    }),
    relock: onProject("relock"),
    preview: onProject("preview"),
    audit: onProject("audit"),
    replay: onProject("replay"),
    blame: onProject("blame"),
    cancel: () => connection.run("cancel", {}),
    showLog: () => connection.log.show(),
    restart: () => connection.restart(),
  };
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(LOCKED_SCHEME, lockedTexts),
    ...Object.entries(commands).map(([name, handler]) =>
      vscode.commands.registerCommand(`evallock.editor.${name}`, handler),
    ),
  );
}

/** Buttons and menus pass their file. The palette means the active one. */
function onFile(action: (uri: vscode.Uri) => Promise<unknown>) {
  return (clicked?: unknown) => {
    const uri =
      clicked instanceof vscode.Uri ? clicked : vscode.window.activeTextEditor?.document.uri;
    return uri ? action(uri) : vscode.window.showErrorMessage("Open a file first.");
  };
}

/** Where the active file is in no project, the server takes the only one, or asks. */
function activeProject(connection: Connection): { uri?: string } {
  const uri = vscode.window.activeTextEditor?.document.uri;
  const roots = connection.projects.map((project) => vscode.Uri.parse(project.uri).fsPath);
  const isOurs = uri?.scheme === "file" && roots.some((root) => isInside(uri.fsPath, root));
  return isOurs ? { uri: uri.toString() } : {};
}

class LockedTexts implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private readonly changes = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changes.event;

  offer(file: vscode.Uri, text: string): vscode.Uri {
    const uri = file.with({ scheme: LOCKED_SCHEME });
    this.texts.set(uri.path, text);
    this.changes.fire(uri);
    return uri;
  }

  provideTextDocumentContent(uri: vscode.Uri): string | undefined {
    return this.texts.get(uri.path);
  }
}
