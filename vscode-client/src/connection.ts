// The language client: starting it, and the few places where VS Code needs more than the protocol.

import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  ErrorCodes,
  type ExecuteCommandSignature,
  LanguageClient,
  LSPErrorCodes,
  type MessageActionItem,
  ResponseError,
  RevealOutputChannelOn,
  ShowMessageRequest,
  type ShowMessageRequestParams,
  State,
} from "vscode-languageclient/node";
import { locateServer } from "./locate";
import type { ProjectStatus, Status } from "./status";

// The others start a compiler or a model that the workspace names, or run its template.
const SAFE_WITHOUT_TRUST = ["evallock.check", "evallock.lockedText", "evallock.restore"];
// The server shows these failures itself, and a cancellation needs no word.
const ALREADY_SHOWN: number[] = [
  ErrorCodes.InvalidParams,
  LSPErrorCodes.RequestFailed,
  LSPErrorCodes.RequestCancelled,
];

export class Connection {
  projects: ProjectStatus[] = [];
  private client?: LanguageClient;
  private restarting: Promise<void> = Promise.resolve();

  constructor(
    readonly log: vscode.LogOutputChannel,
    private readonly status: Status,
  ) {}

  restart(quietly = false): Promise<void> {
    this.restarting = this.restarting.then(() => this.stop()).then(() => this.start(quietly));
    return this.restarting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    this.setProjects([]);
    await client?.dispose().catch((error) => this.log.warn(`Stopping the server failed: ${error}`));
  }

  async run<T>(name: string, argument: object): Promise<T | undefined> {
    await this.restarting;
    if (!this.client?.isRunning()) {
      await this.restart();
    }
    return this.client && vscode.commands.executeCommand<T>(`evallock.${name}`, argument);
  }

  private async start(quietly: boolean): Promise<void> {
    try {
      const command = await locateServer();
      this.log.info(`Starting ${command}`);
      const client = this.createClient(command);
      await client.start();
      this.client = client;
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      this.log.error(reason);
      if (!quietly) {
        this.status.showFailure(reason);
        void this.offerRemedies(reason);
      }
    }
  }

  private createClient(command: string): LanguageClient {
    const client = new LanguageClient(
      "evallock",
      // Not in the workspace, where a relative entry of PATH or PYTHONPATH would find its files.
      { command, options: { cwd: homedir() } },
      {
        // A case may name a file of any type, and a reply may be in an unsaved tab.
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        initializationOptions: { status: true },
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        middleware: { executeCommand },
      },
    );
    client.onRequest(ShowMessageRequest.type, ask);
    client.onNotification("evallock/status", ({ projects }) => this.setProjects(projects));
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped && client === this.client) {
        this.status.showFailure("The server stopped. Click to restart it.");
      }
    });
    return client;
  }

  private setProjects(projects: ProjectStatus[]): void {
    this.projects = projects;
    this.status.showProjects(projects);
  }

  private async offerRemedies(reason: string): Promise<void> {
    const choice = await vscode.window.showErrorMessage(reason, "Open Settings", "Try Again");
    if (choice === "Open Settings") {
      await vscode.commands.executeCommand("workbench.action.openSettings", "evallock.server.path");
    } else if (choice === "Try Again") {
      await this.restart();
    }
  }
}

async function executeCommand(command: string, args: unknown[], next: ExecuteCommandSignature) {
  if (!vscode.workspace.isTrusted && !SAFE_WITHOUT_TRUST.includes(command)) {
    void vscode.window.showWarningMessage(
      "This would run what the workspace supplies. Trust the workspace first.",
    );
    return undefined;
  }
  try {
    const result = await next(command, args);
    if (command === "evallock.relock") {
      // The lock now has these files as they are on the screen, so the disk must follow.
      const unsaved: string[] = result?.unsaved ?? [];
      await Promise.all(unsaved.map((uri) => vscode.workspace.save(vscode.Uri.parse(uri))));
    }
    return result;
  } catch (error) {
    const isShown = error instanceof ResponseError && ALREADY_SHOWN.includes(error.code);
    if (isShown || error instanceof vscode.CancellationError) {
      return undefined;
    }
    throw error;
  }
}

/** By default a question is a toast with a button for each choice, which suits no list of cases. */
async function ask({
  message,
  actions = [],
}: ShowMessageRequestParams): Promise<MessageActionItem | null> {
  const titles = actions.map((action) => action.title);
  const title = await (titles.length > 1
    ? vscode.window.showQuickPick(titles, { placeHolder: message })
    : vscode.window.showInformationMessage(message, { modal: true }, ...titles));
  return title === undefined ? null : { title };
}
