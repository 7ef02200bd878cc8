import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Connection } from "./connection";
import { watchForProjects } from "./discovery";
import { paintGuilt } from "./guilt";
import { showRuns } from "./runs";
import { Status } from "./status";
import { showCases } from "./tests";
import { Views } from "./views";

let connection: Connection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("evallock", { log: true });
  const status = new Status();
  const views = new Views();
  const server = new Connection(log, status, views);
  connection = server;
  context.subscriptions.push(
    log,
    status,
    views,
    showCases(server),
    showRuns(server),
    paintGuilt(),
    registerCommands(server, views),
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
