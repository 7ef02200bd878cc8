// The language client, and the few places where VS Code needs more than the protocol.

import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorCodes,
  type ExecuteCommandSignature,
  LanguageClient,
  LSPErrorCodes,
  type MessageActionItem,
  ResponseError,
  RevealOutputChannelOn,
  ShowMessageRequest,
  type ShowMessageRequestParams,
} from "vscode-languageclient/node";
import { Jobs } from "./jobs";

// The others start a compiler or a model that the workspace names, or run its template.
const SAFE_WITHOUT_TRUST = [
  ...["check", "lockedText", "restore", "fix", "cancel", "lastError"],
  ...["cases", "runs", "rates", "samples", "report"],
].map((name) => `evallock.${name}`);
// The server shows these failures itself, and a cancellation needs no more words.
const ALREADY_SHOWN: number[] = [
  ErrorCodes.InvalidParams,
  LSPErrorCodes.RequestFailed,
  LSPErrorCodes.RequestCancelled,
];

export class Client extends LanguageClient {
  private hasAnswered = false;

  constructor(command: string, log: vscode.LogOutputChannel) {
    const jobs = new Jobs();
    const scheduler = vscode.workspace.getConfiguration("evallock").get("scheduler", "");
    super(
      "evallock",
      // Not in the workspace, where a relative entry of PATH or PYTHONPATH would find its files.
      { command, options: { cwd: homedir() } },
      {
        // A case may name a file of any type, and a reply may be in an unsaved tab.
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        initializationOptions: { status: true, saves: true, views: true, scheduler },
        initializationFailedHandler: () => false,
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        middleware: {
          executeCommand,
          handleWorkDoneProgress: (token, params, next) => {
            jobs.show(this, token, params);
            if (params.kind === "end") {
              next(token, params);
            }
          },
        },
      },
    );
    this.onRequest(ShowMessageRequest.type, ask);
    this.onRequest("evallock/save", save);
    this.onDidChangeState(() => {
      this.hasAnswered ||= this.isRunning();
      jobs.closeAll();
    });
  }

  /** The library's own notices speak of connections and streams. They go to the log alone. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  /** A server that crashes is started again, but not a program that never answered. */
  override createDefaultErrorHandler(maxRestartCount?: number) {
    const usual = super.createDefaultErrorHandler(maxRestartCount);
    return {
      error: usual.error.bind(usual),
      closed: () => (this.hasAnswered ? usual.closed() : { action: CloseAction.DoNotRestart }),
    };
  }
}

export async function executeCommand(
  command: string,
  args: unknown[],
  next: ExecuteCommandSignature,
) {
  if (!vscode.workspace.isTrusted && !SAFE_WITHOUT_TRUST.includes(command)) {
    void vscode.window.showWarningMessage(
      "This would run what the workspace supplies. Trust the workspace first.",
    );
    return undefined;
  }
  try {
    const result = await next(command, args);
    // For the walkthrough, which does not see the command of a lens.
    void vscode.commands.executeCommand("setContext", `${command}.done`, true);
    return result;
  } catch (error) {
    const isShown = error instanceof ResponseError && ALREADY_SHOWN.includes(error.code);
    if (isShown || error instanceof vscode.CancellationError) {
      return undefined;
    }
    throw error;
  }
}

/** Saving may format the text, so the server has this done before it reads the files to lock. */
async function save({ uris }: { uris: string[] }): Promise<{ failed: string[] }> {
  const failed = [];
  for (const uri of uris) {
    const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
    if (document?.isDirty && !(await document.save())) {
      failed.push(uri);
    }
  }
  return { failed };
}

/** By default a question is a toast with a button for each choice, which suits no list of cases. */
async function ask({
  message,
  actions = [],
}: ShowMessageRequestParams): Promise<MessageActionItem | null> {
  const titles = actions.map((action) => action.title);
  const [question = "", ...details] = message.split("\n");
  const options = { modal: true, detail: details.join("\n") };
  const show = details.length
    ? vscode.window.showWarningMessage
    : vscode.window.showInformationMessage;
  const title = await (titles.length > 1
    ? vscode.window.showQuickPick(titles, { placeHolder: message })
    : show(question, options, ...titles));
  return title === undefined ? null : { title };
}
