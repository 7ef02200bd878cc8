// The Runs view: runs, replays and blames, and below a run its cases and samples.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Connection } from "./connection";

interface Entry {
  id: string;
  kind: "run" | "replay" | "blame";
  when: string;
  summary: string;
  baseline: boolean;
  alarming: boolean;
  runs: Entry[];
}

interface Sample {
  case: string;
  repeat: string;
  verdict: string;
  passed: boolean;
}

/** `subject` is what a command of the server takes to mean this row. */
export class Row extends vscode.TreeItem {
  constructor(
    readonly subject: { uri: string; id?: string; case?: string; repeat?: string },
    label: string,
    readonly children?: () => Promise<Row[]> | Row[],
  ) {
    const { Collapsed, None } = vscode.TreeItemCollapsibleState;
    super(label, children ? Collapsed : None);
    this.id = JSON.stringify(subject);
  }
}

const ICONS = { run: "run-all", replay: "git-compare", blame: "search" };

export function showRuns(connection: Connection): vscode.Disposable {
  const changes = new vscode.EventEmitter<void>();

  const entriesOf = async (uri: string) =>
    ((await connection.query<Entry[]>("runs", { uri })) ?? []).map((x) => entryRow(uri, x));

  function entryRow(uri: string, entry: Entry): Row {
    const row = new Row({ uri, id: entry.id }, entry.id, () =>
      entry.kind === "run" ? casesOf(uri, entry.id) : entry.runs.map((x) => entryRow(uri, x)),
    );
    row.description = `${entry.baseline ? "baseline · " : ""}${entry.summary}`;
    row.tooltip = [entry.summary, entry.when && new Date(entry.when).toLocaleString()].join("\n");
    row.iconPath = icon(
      entry.baseline ? "pinned" : ICONS[entry.kind],
      entry.alarming ? "list.warningForeground" : undefined,
    );
    row.contextValue = entry.kind;
    row.command = { title: "Open", command: "evallock.editor.report", arguments: [row.subject] };
    return row;
  }

  async function casesOf(uri: string, id: string): Promise<Row[]> {
    const byCase = new Map<string, Sample[]>();
    for (const sample of (await connection.query<Sample[]>("samples", { uri, id })) ?? []) {
      byCase.set(sample.case, [...(byCase.get(sample.case) ?? []), sample]);
    }
    return [...byCase].map(([name, samples]) => {
      const passed = samples.filter((sample) => sample.passed).length;
      const row = new Row({ uri, id, case: name }, name, () =>
        samples.map((sample) => sampleRow(uri, id, sample)),
      );
      row.description = `${passed}/${samples.length}`;
      row.iconPath = verdictIcon(passed === samples.length);
      return row;
    });
  }

  const top = () => {
    const uris = connection.projects.map((project) => project.uri);
    const nameOf = (uri: string) => path.basename(vscode.Uri.parse(uri).path);
    return uris.length === 1 && uris[0]
      ? entriesOf(uris[0])
      : uris.map((uri) => new Row({ uri }, nameOf(uri), () => entriesOf(uri)));
  };
  return vscode.Disposable.from(
    changes,
    connection.onOutdated((list) => list === "runs" && changes.fire()),
    vscode.window.registerTreeDataProvider<Row>("evallock.runs", {
      onDidChangeTreeData: changes.event,
      getTreeItem: (row) => row,
      getChildren: (row) => (row ? row.children?.() : top()),
    }),
  );
}

function sampleRow(uri: string, id: string, sample: Sample): Row {
  const row = new Row({ uri, id, case: sample.case, repeat: sample.repeat }, `#${sample.repeat}`);
  row.description = sample.verdict;
  row.iconPath = verdictIcon(sample.passed);
  row.contextValue = sample.passed ? "sample" : "failedSample";
  row.command = { title: "Open", command: "evallock.editor.sample", arguments: [row.subject] };
  return row;
}

function verdictIcon(passed: boolean): vscode.ThemeIcon {
  return passed ? icon("pass", "testing.iconPassed") : icon("error", "testing.iconFailed");
}

function icon(name: string, colour?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, colour ? new vscode.ThemeColor(colour) : undefined);
}
