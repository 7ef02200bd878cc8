import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Connection } from "./connection";
import { watchForProjects } from "./discovery";
import { Status } from "./status";

let connection: Connection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("evallock", { log: true });
  const status = new Status();
  const server = new Connection(log, status);
  connection = server;
  context.subscriptions.push(
    log,
    status,
    registerCommands(server),
    watchForProjects((need) => server.want(need)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restartIfWanted()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (["evallock.server", "evallock.scheduler"].some((x) => event.affectsConfiguration(x))) {
        server.restartIfWanted();
      }
    }),
  );
}

export function deactivate(): Promise<void> | undefined {
  return connection?.stop();
}
