// Starting and stopping the server, and saying why when it cannot be started.

import * as vscode from "vscode";
import { ExecuteCommandRequest, State } from "vscode-languageclient/node";
import { Client, executeCommand } from "./client";
import type { Need } from "./discovery";
import { locateServer } from "./locate";
import type { ProjectStatus, Status } from "./status";
import type { TestResult } from "./tests";
import type { View, Views } from "./views";

const SECONDS_TO_ANSWER = 120;
const SECONDS_BETWEEN_LOOKS = 3;
const LISTS = ["cases", "runs"];
const OPEN_SETTINGS = "command:workbench.action.openSettings?%22evallock.server.path%22";

export class Connection {
  projects: ProjectStatus[] = [];
  private client?: Client;
  private need?: Need;
  private restarting: Promise<void> = Promise.resolve();
  private withdrawNotice?: () => void;
  private nextLook?: NodeJS.Timeout;
  private readonly outdated = new vscode.EventEmitter<string>();
  private readonly tested = new vscode.EventEmitter<{ token: string; result: TestResult }>();
  /** Gives "cases" or "runs" when that list must be fetched again. */
  readonly onOutdated = this.outdated.event;
  readonly onTested = this.tested.event;

  constructor(
    readonly log: vscode.LogOutputChannel,
    private readonly status: Status,
    private readonly views: Views,
  ) {}

  want(need: Need): void {
    if (this.need !== "project" && this.need !== need) {
      this.need = need;
      void this.inTurn(async () => (this.client ? undefined : this.start()));
    }
  }

  restartIfWanted(): void {
    if (this.need) {
      void this.inTurn(() => this.stop().then(() => this.start()));
    }
  }

  /** At the user's own wish, so a failure is always shown. */
  restart(): Promise<void> {
    this.need = "project";
    this.restartIfWanted();
    return this.restarting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    clearTimeout(this.nextLook);
    this.withdrawNotice?.();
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

  /** For a list that keeps itself up to date, which is no reason to start the server. */
  async query<T>(name: string, argument: object): Promise<T | undefined> {
    return this.client?.isRunning() ? this.run<T>(name, argument) : undefined;
  }

  /** For a command that has a place of its own for progress and for cancelling. */
  async stream(name: string, argument: object, token: string, cancel: vscode.CancellationToken) {
    await executeCommand(`evallock.${name}`, [argument], (command, args) => {
      const params = { command, arguments: args, workDoneToken: token };
      return this.client?.sendRequest(ExecuteCommandRequest.type, params, cancel);
    });
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    this.restarting = this.restarting.then(step);
    return this.restarting;
  }

  private async start(): Promise<void> {
    let command: string;
    try {
      command = await locateServer();
    } catch (error) {
      this.fail(error instanceof Error ? error.message : String(error));
      this.lookAgainSoon();
      return;
    }
    this.log.info(`Starting ${command}`);
    const client = this.createClient(command);
    if (await answers(client)) {
      this.client = client;
      this.outdate(LISTS);
    } else {
      void client.dispose().catch(() => undefined); // It kills the program, and then complains.
      this.fail(
        `${command} did not answer as evallock-server does. Set evallock.server.path to that ` +
          "program, or install evallock again. The log has what it printed.",
      );
    }
  }

  private createClient(command: string): Client {
    const client = new Client(command, this.log);
    client.onNotification("evallock/status", ({ projects }) => this.setProjects(projects));
    client.onNotification("evallock/show", (view: View) => this.views.show(view));
    client.onNotification("evallock/tested", (event) => this.tested.fire(event));
    client.onNotification("evallock/changed", ({ lists }) => this.outdate(lists));
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped && client === this.client) {
        this.status.showFailure("The server stopped. Click to restart it.");
      }
    });
    return client;
  }

  private setProjects(projects: ProjectStatus[]): void {
    const [before, now] = [this.projects, projects].map((x) => x.map(({ uri }) => uri).join(" "));
    this.projects = projects;
    this.status.showProjects(projects);
    this.outdate(before === now ? [] : LISTS);
  }

  private outdate(lists: string[]): void {
    for (const list of lists) {
      this.outdated.fire(list);
    }
  }

  /** Installing evallock is then all that the user has to do. */
  private lookAgainSoon(): void {
    clearTimeout(this.nextLook);
    if (this.need === "project") {
      const look = () =>
        locateServer().then(
          () => this.restartIfWanted(),
          () => this.lookAgainSoon(),
        );
      this.nextLook = setTimeout(look, SECONDS_BETWEEN_LOOKS * 1000);
    }
  }

  /** As progress, which is the only kind of notification that an extension can take back. */
  private fail(reason: string): void {
    this.log.error(reason);
    if (this.need !== "project") {
      return;
    }
    this.status.showFailure(reason);
    this.withdrawNotice?.();
    const links = `[Open Settings](${OPEN_SETTINGS}) · [Show Log](command:evallock.editor.showLog)`;
    const title = `${reason.replaceAll("](", "] (")} ${links}`;
    const withdrawn = new Promise<void>((resolve) => {
      this.withdrawNotice = resolve;
    });
    const location = vscode.ProgressLocation.Notification;
    void vscode.window.withProgress({ location, title, cancellable: true }, () => withdrawn);
  }
}

/** A wrong program may end at once, or wait for ever. */
function answers(client: Client): Promise<boolean> {
  return new Promise((resolve) => {
    setTimeout(resolve, SECONDS_TO_ANSWER * 1000, false).unref();
    client.start().then(
      () => resolve(true),
      () => resolve(false),
    );
  });
}
