// A job's progress as a notification. The library puts it in the status bar, which hides Cancel.

import * as vscode from "vscode";
import {
  type LanguageClient,
  type ProgressToken,
  type WorkDoneProgressBegin,
  WorkDoneProgressCancelNotification,
  type WorkDoneProgressEnd,
  type WorkDoneProgressReport,
} from "vscode-languageclient/node";

type Step = WorkDoneProgressBegin | WorkDoneProgressReport | WorkDoneProgressEnd;

interface Bar {
  progress: vscode.Progress<{ message?: string; increment?: number }>;
  percentage: number;
  close(): void;
}

export class Jobs {
  private readonly bars = new Map<ProgressToken, Bar>();

  show(client: LanguageClient, token: ProgressToken, step: Step): void {
    const bar = this.bars.get(token);
    if (step.kind === "begin") {
      this.open(token, step.title, () =>
        client.sendNotification(WorkDoneProgressCancelNotification.type, { token }),
      );
    } else if (step.kind === "end") {
      bar?.close();
      this.bars.delete(token);
    } else if (bar) {
      const percentage = step.percentage ?? bar.percentage;
      bar.progress.report({ message: step.message, increment: percentage - bar.percentage });
      bar.percentage = percentage;
    }
  }

  closeAll(): void {
    for (const bar of this.bars.values()) {
      bar.close();
    }
    this.bars.clear();
  }

  private open(token: ProgressToken, title: string, cancel: () => unknown): void {
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    void vscode.window.withProgress(options, (progress, cancellation) => {
      cancellation.onCancellationRequested(cancel);
      return new Promise<void>((close) => this.bars.set(token, { progress, percentage: 0, close }));
    });
  }
}
