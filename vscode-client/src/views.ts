// What the server asks to have shown: a text, a report's page, or a diff with a text beside it.

import * as vscode from "vscode";

const SCHEME = "evallock-view";

export interface View {
  title: string;
  text: string;
  page?: string;
  changes?: { path: string; before: string | null; after: string | null }[];
}

/** A view may quote an oracle, so it is only ever in memory. */
export class Views implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private readonly pages = new Map<string, vscode.WebviewPanel>();
  private readonly changes = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changes.event;
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  async show({ title, text, page, changes = [] }: View): Promise<void> {
    if (page !== undefined) {
      return this.showPage(title, page);
    }
    const pairs = changes.map(({ path, before, after }): [vscode.Uri, vscode.Uri, vscode.Uri] => {
      const patched = this.offer(`/${path}`, `${title} after`, after ?? "");
      return [patched, this.offer(`/${path}`, `${title} before`, before ?? ""), patched];
    });
    const [first] = pairs;
    if (pairs.length > 1) {
      await vscode.commands.executeCommand("workbench.action.focusFirstEditorGroup");
      await vscode.commands.executeCommand("vscode.changes", title, pairs);
    } else if (first) {
      const name = `${first[0].path.split("/").pop()} (${title})`;
      await vscode.commands.executeCommand("vscode.diff", first[1], first[2], name, {
        viewColumn: vscode.ViewColumn.One,
      });
    }
    await vscode.window.showTextDocument(this.offer(`/${title}.md`, "", text), {
      viewColumn: first ? vscode.ViewColumn.Two : besideTheUsersFile(),
      preserveFocus: true,
    });
  }

  /** A read-only file. `version` tells texts of the same path apart. */
  offer(path: string, version: string, text: string): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path, query: version });
    this.texts.set(uri.toString(), text);
    this.changes.fire(uri);
    return uri;
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "This view is from an earlier window. Open it again.";
  }

  dispose(): void {
    vscode.Disposable.from(this.provider, this.changes, ...this.pages.values()).dispose();
  }

  /** The page's own policy lets in one script and no request. */
  private showPage(title: string, page: string): void {
    let panel = this.pages.get(title);
    if (!panel) {
      panel = vscode.window.createWebviewPanel("evallock.report", title, vscode.ViewColumn.Active, {
        enableScripts: true,
        enableFindWidget: true,
        retainContextWhenHidden: true,
        localResourceRoots: [],
      });
      panel.onDidDispose(() => this.pages.delete(title));
      this.pages.set(title, panel);
    }
    panel.webview.html = page;
    panel.reveal();
  }
}

function besideTheUsersFile(): vscode.ViewColumn {
  const { activeTextEditor, tabGroups } = vscode.window;
  const isOurs = activeTextEditor?.document.uri.scheme === SCHEME;
  const isEmpty = tabGroups.activeTabGroup.tabs.length === 0;
  return isOurs || isEmpty ? vscode.ViewColumn.Active : vscode.ViewColumn.Beside;
}
