// Palette commands and buttons. Each only finds its arguments, and calls the server.

import { existsSync } from "node:fs";
import * as path from "node:path";
import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import type { Connection } from "./connection";
import { isInside } from "./locate";
import { Row } from "./runs";
import type { Views } from "./views";

const WALKTHROUGH = "evallock.evallock#start";
const TOUR = vscode.Uri.file(path.join(__dirname, "..", "Tour.md"));

export function registerCommands(connection: Connection, views: Views): vscode.Disposable {
  const onProject = (name: string) => () => connection.run(name, activeProject(connection));
  // A row's menu passes the row, and a click on it passes its subject.
  const onRow = (name: string) => (row?: Row | Row["subject"]) =>
    connection.run(name, row instanceof Row ? row.subject : (row ?? activeProject(connection)));
  const commands = {
    init: () => connection.run("init", {}),
    walkthrough: openWalkthrough,
    readme: () => vscode.commands.executeCommand("markdown.showPreview", TOUR),
    openExample: (file: string) => openExample(connection, file),
    details: onFile((uri) => connection.run("details", { uri: uri.toString() })),
    grade: onFile((uri) => connection.run("grade", { uri: uri.toString() })),
    compare: onFile(async (uri) => {
      const text = await connection.run<string>("lockedText", { uri: uri.toString() });
      if (text !== undefined) {
        const title = `${path.basename(uri.path)} (locked ↔ current)`;
        await vscode.commands.executeCommand(
          "vscode.diff",
          views.offer(uri.path, "locked", text),
          uri,
          title,
        );
      }
    }),
    relock: onProject("relock"),
    preview: onProject("preview"),
    audit: onProject("audit"),
    strengthen: onProject("strengthen"),
    replay: onProject("replay"),
    blame: onProject("blame"),
    add: caseAdder(connection),
    run: onProject("run"),
    baseline: onRow("baseline"),
    report: onRow("report"),
    sample: onRow("sample"),
    explainSample: onRow("explainSample"),
    lastError: () => connection.run("lastError", {}),
    cancel: () => connection.run("cancel", {}),
    showLog: () => connection.log.show(),
    restart: () => connection.restart(),
  };
  return vscode.Disposable.from(
    ...Object.entries(commands).map(([name, handler]) =>
      vscode.commands.registerCommand(`evallock.editor.${name}`, handler),
    ),
  );
}

/** VS Code reads the walkthroughs when it first opens one, and meanwhile shows its own. */
async function openWalkthrough(): Promise<void> {
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
  await setTimeout(1000);
  if (!vscode.window.activeTextEditor) {
    await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
  }
}

/** For the walkthrough, whose links cannot know the folder. */
function openExample(connection: Connection, file: string): Thenable<unknown> {
  const [project] = connection.projects;
  const uri = project && vscode.Uri.joinPath(vscode.Uri.parse(project.uri), file);
  return uri && existsSync(uri.fsPath)
    ? vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Two })
    : vscode.window.showErrorMessage(`There is no ${file}. Start a project in an empty folder.`);
}

/** A rejection may name an option, so the next try starts from the last one's answers. */
function caseAdder(connection: Connection): () => Promise<void> {
  const questions = {
    repository: "A git URL, or a clone's folder from the project's root",
    commit: "The commit that fixed a fault, or a range A..B",
    options: 'Usually none. For example: --cmake-option=-DTESTS=ON --test-command="make check"',
  };
  const answers = new Map<string, string>();
  return async () => {
    const project = activeProject(connection);
    for (const [key, prompt] of Object.entries(questions)) {
      const box = { title: `Add a Case: ${key}`, value: answers.get(key), ignoreFocusOut: true };
      const answer = (await vscode.window.showInputBox({ ...box, prompt }))?.trim();
      if (answer === undefined || (!answer && key !== "options")) {
        return;
      }
      answers.set(key, answer);
    }
    await connection.run("add", { ...project, ...Object.fromEntries(answers) });
  };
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
