import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Connection } from "./connection";
import { Status } from "./status";

let connection: Connection | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("evallock", { log: true });
  const status = new Status();
  const started = new Connection(log, status);
  connection = started;
  context.subscriptions.push(
    log,
    status,
    registerCommands(started),
    vscode.workspace.onDidGrantWorkspaceTrust(() => started.restart()),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("evallock.server") && started.restart(),
    ),
  );
  // Any diff or manifest.json activates this. Only a real project needs to hear of a missing server.
  const markers = "**/{evallock.toml,harness.lock.json}";
  const found = await vscode.workspace.findFiles(markers, "**/node_modules/**", 1);
  await started.restart(found.length === 0);
}

export function deactivate(): Promise<void> | undefined {
  return connection?.stop();
}
