// A guilty sentence lies inside drift, whose squiggle would hide its own. This paints it.

import * as vscode from "vscode";

export function paintGuilt(): vscode.Disposable {
  const colour = new vscode.ThemeColor("editorWarning.foreground");
  const paint = vscode.window.createTextEditorDecorationType({
    backgroundColor: new vscode.ThemeColor("inputValidation.warningBackground"),
    outline: "1px solid",
    outlineColor: colour,
    fontWeight: "bold",
    overviewRulerColor: colour,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });
  const repaint = () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const guilty = vscode.languages.getDiagnostics(editor.document.uri).filter(isGuilt);
      editor.setDecorations(
        paint,
        guilty.map(({ range }) => range),
      );
    }
  };
  return vscode.Disposable.from(
    paint,
    vscode.languages.onDidChangeDiagnostics(repaint),
    vscode.window.onDidChangeVisibleTextEditors(repaint),
  );
}

function isGuilt({ source, code, severity }: vscode.Diagnostic): boolean {
  const isWarning = severity === vscode.DiagnosticSeverity.Warning;
  return source === "evallock" && code === "evidence" && isWarning;
}
