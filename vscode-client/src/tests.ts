// The cases in the Test Explorer. Below each are its unpatched code and its canaries.

import { randomUUID } from "node:crypto";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Connection } from "./connection";

interface Case {
  id: string;
  path: string;
  canaries: { patch: string; expect: string }[];
}

type Rates = Record<string, { run: string; passed: number; total: number }>;

export interface TestResult {
  case: string;
  patch: string;
  status: "passed" | "failed" | "errored";
  message: string;
  seconds: number;
}

/** The items that were chosen in one project, by case and then by patch. */
type Chosen = Map<string, Map<string, vscode.TestItem>>;

// An item's id cannot be empty, and no canary's path starts with a slash.
const UNPATCHED = "/unpatched";
const START = new vscode.Range(0, 0, 0, 0);

/** Only once there is a project, since a test controller adds the Testing view to any window. */
export function showCases(connection: Connection): vscode.Disposable {
  let tests: CaseTests | undefined;
  const listener = connection.onOutdated(() => {
    tests ??= connection.projects.length > 0 ? new CaseTests(connection) : undefined;
  });
  return vscode.Disposable.from(listener, { dispose: () => tests?.dispose() });
}

class CaseTests implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("evallock", "evallock");
  private readonly cases = new WeakMap<vscode.TestItem, Case & { project: string }>();
  private readonly listener: vscode.Disposable;
  private isWanted = false;
  private listing: Promise<void> = Promise.resolve();

  constructor(private readonly connection: Connection) {
    const { controller } = this;
    controller.resolveHandler = async (item) => (item ? this.fill(item) : this.list("cases"));
    controller.refreshHandler = () => this.list("cases");
    const { Run } = vscode.TestRunProfileKind;
    controller.createRunProfile("Grade the canaries", Run, this.grade.bind(this), true);
    controller.createRunProfile("Run the model on these cases", Run, this.sample.bind(this), false);
    this.listener = connection.onOutdated((list) => this.isWanted && this.list(list));
  }

  dispose(): void {
    vscode.Disposable.from(this.controller, this.listener).dispose();
  }

  /** Reading the runs may take a while, so the cases show before their rates. */
  private list(outdated: string): Promise<void> {
    this.isWanted = true;
    const inTurn = (step: () => Promise<void>) => {
      this.listing = this.listing.then(step).catch((error) => this.connection.log.warn(error));
      return this.listing;
    };
    const listed = outdated === "cases" ? inTurn(() => this.listCases()) : Promise.resolve();
    void inTurn(() => this.showRates());
    return listed;
  }

  /** A project has an item of its own only where there are several. */
  private async listCases(): Promise<void> {
    const { projects } = this.connection;
    const top = [];
    for (const { uri } of projects) {
      const cases = (await this.connection.query<Case[]>("cases", { uri })) ?? [];
      if (projects.length === 1) {
        top.push(...cases.map((each) => this.caseItem(this.controller.items, uri, each)));
      } else if (cases.length > 0) {
        const name = path.posix.basename(vscode.Uri.parse(uri).path);
        const project = this.controller.items.get(uri) ?? this.controller.createTestItem(uri, name);
        project.children.replace(cases.map((each) => this.caseItem(project.children, uri, each)));
        top.push(project);
      }
    }
    this.controller.items.replace(top);
  }

  private caseItem(siblings: vscode.TestItemCollection, project: string, of: Case) {
    const [known, wanted] = [siblings.get(of.id), { ...of, project }];
    if (known && JSON.stringify(this.cases.get(known)) === JSON.stringify(wanted)) {
      return known;
    }
    const item = this.controller.createTestItem(of.id, of.id, fileOf(project, of.path));
    item.range = START;
    item.canResolveChildren = true;
    this.cases.set(item, wanted);
    if (known?.children.size) {
      this.fill(item);
    }
    return item;
  }

  private fill(item: vscode.TestItem): void {
    const found = this.cases.get(item);
    if (!found || item.children.size > 0) {
      return;
    }
    const unpatched = this.controller.createTestItem(UNPATCHED, "The unpatched code", item.uri);
    unpatched.description = "must fail";
    unpatched.sortText = " ";
    item.children.add(unpatched);
    for (const { patch, expect } of found.canaries) {
      const file = fileOf(found.project, patch);
      const canary = this.controller.createTestItem(patch, path.posix.basename(patch), file);
      canary.description = `expects ${expect}`;
      canary.range = START;
      item.children.add(canary);
    }
  }

  private async showRates(): Promise<void> {
    for (const { uri } of this.connection.projects) {
      const rates = await this.connection.query<Rates>("rates", { uri });
      const byCase = new Map(Object.entries(rates ?? {}));
      for (const [id, item] of this.controller.items.get(uri)?.children ?? this.controller.items) {
        const rate = byCase.get(id);
        if (this.cases.get(item)?.project === uri) {
          item.description = rate && `${rate.passed}/${rate.total} samples passed in ${rate.run}`;
        }
      }
    }
  }

  private chosen(request: vscode.TestRunRequest): Map<string, Chosen> {
    const projects = new Map<string, Chosen>();
    const excluded = new Set(request.exclude);
    const visit = (item: vscode.TestItem) => {
      const owner = item.parent && this.cases.get(item.parent);
      if (excluded.has(item)) {
        return;
      }
      if (owner) {
        const cases: Chosen = projects.get(owner.project) ?? new Map();
        const patches = cases.get(owner.id) ?? new Map();
        patches.set(item.id === UNPATCHED ? "" : item.id, item);
        projects.set(owner.project, cases.set(owner.id, patches));
      }
      this.fill(item);
      item.children.forEach(visit);
    };
    (request.include ?? [...this.controller.items].map(([, item]) => item)).forEach(visit);
    return projects;
  }

  private async grade(request: vscode.TestRunRequest, cancel: vscode.CancellationToken) {
    const run = this.controller.createTestRun(request);
    try {
      for (const [uri, cases] of this.chosen(request)) {
        const tests = [...cases].flatMap(([id, patches]) =>
          [...patches].map(([patch, item]) => {
            run.enqueued(item);
            return { case: id, patch };
          }),
        );
        const token = randomUUID();
        const listener = this.connection.onTested(({ token: theirs, result }) => {
          const item = cases.get(result.case)?.get(result.patch);
          if (theirs === token && item) {
            record(run, item, result);
          }
        });
        await this.connection.stream("test", { uri, tests }, token, cancel).finally(() => {
          listener.dispose();
        });
      }
    } finally {
      run.end();
    }
  }

  /** A pass rate is no pass or failure of the case, so this only renews the rates. */
  private async sample(request: vscode.TestRunRequest) {
    for (const [uri, cases] of this.chosen(request)) {
      await this.connection.run("run", { uri, cases: [...cases.keys()] });
    }
  }
}

function fileOf(project: string, file: string): vscode.Uri {
  return vscode.Uri.joinPath(vscode.Uri.parse(project), file);
}

function record(run: vscode.TestRun, item: vscode.TestItem, result: TestResult): void {
  const line = `${result.status.padEnd(8)}${result.case}: ${result.message}\n`;
  run.appendOutput(line.replaceAll("\n", "\r\n"), undefined, item);
  if (result.status === "passed") {
    run.passed(item, result.seconds * 1000);
  } else {
    run[result.status](item, new vscode.TestMessage(result.message), result.seconds * 1000);
  }
}
