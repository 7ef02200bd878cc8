// The status bar item, and the context keys that show or hide the buttons.

import * as vscode from "vscode";

export interface ProjectStatus {
  uri: string;
  /** False until the first check ends, and for a folder that has cases but no lock or settings. */
  checked: boolean;
  drifted: number;
  errors: number;
  /** How many of the inputs and errors above are so on the disk, and not on the screen. */
  unsaved?: number;
}

export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Left,
  );
  private readonly listeners = [
    vscode.window.onDidChangeActiveTextEditor(markDrift),
    vscode.languages.onDidChangeDiagnostics(markDrift),
  ];

  showProjects(projects: ProjectStatus[]): void {
    void vscode.commands.executeCommand("setContext", "evallock.hasProject", projects.length > 0);
    const drifted = projects.reduce((sum, project) => sum + project.drifted, 0);
    const errors = projects.reduce((sum, project) => sum + project.errors, 0);
    const unsaved = projects.reduce((sum, project) => sum + (project.unsaved ?? 0), 0);
    const troubles = [
      drifted ? `${drifted} drifted` : "",
      errors ? `${errors} ${errors === 1 ? "error" : "errors"}` : "",
    ].filter(Boolean);
    if (unsaved > 0 && unsaved === drifted + errors) {
      this.show("$(unlock) evallock: not saved", "The disk differs from the lock", "warning");
    } else if (troubles.length > 0) {
      this.show(`$(unlock) evallock: ${troubles.join(", ")}`, "Show the findings", "warning");
    } else if (projects.some((project) => project.checked)) {
      this.show("$(lock) evallock: locked", "Every input is as the lock has it");
    } else {
      this.item.hide();
    }
  }

  showFailure(reason: string): void {
    this.show("$(error) evallock: no server", reason, "error");
  }

  dispose(): void {
    vscode.Disposable.from(this.item, ...this.listeners).dispose();
  }

  private show(text: string, tooltip: string, tone?: "warning" | "error"): void {
    this.item.name = "evallock";
    this.item.text = text;
    this.item.tooltip = tooltip;
    this.item.backgroundColor = tone && new vscode.ThemeColor(`statusBarItem.${tone}Background`);
    this.item.command =
      tone === "error" ? "evallock.editor.restart" : "workbench.actions.view.problems";
    this.item.show();
  }
}

function markDrift(): void {
  const uri = vscode.window.activeTextEditor?.document.uri;
  const diagnostics = uri ? vscode.languages.getDiagnostics(uri) : [];
  const hasDrifted = diagnostics.some(
    ({ source, code }) => source === "evallock" && code === "drift",
  );
  void vscode.commands.executeCommand("setContext", "evallock.hasDrifted", hasDrifted);
}
