// Finding evallock-server: the setting, then the workspace's environment, then PATH.

import { constants } from "node:fs";
import { access, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const PROGRAM = "evallock-server";
const ON_WINDOWS = process.platform === "win32";
// Where a Python environment keeps its programs.
const PROGRAMS = ON_WINDOWS ? "Scripts" : "bin";

export async function locateServer(): Promise<string> {
  // In an untrusted workspace, VS Code gives only the user's own value of this setting.
  const setting = vscode.workspace.getConfiguration("evallock").get("server.path", "");
  const places = setting ? fromSetting(setting) : await usualPlaces();
  for (const candidate of places.map(withSuffix)) {
    if ((await isProgram(candidate)) && (await mayRun(candidate))) {
      return candidate;
    }
  }
  const untrusted = vscode.workspace.isTrusted
    ? ""
    : " Programs inside this workspace are skipped until you trust it.";
  throw new Error(
    setting
      ? `The setting evallock.server.path names ${setting}, which cannot be run.${untrusted}`
      : `${PROGRAM} was not found. Install it with "pip install PATH-TO-EVALLOCK" into this ` +
          `workspace's .venv or onto PATH, or set evallock.server.path.${untrusted}`,
  );
}

function fromSetting(setting: string): string[] {
  const first = folders()[0] ?? homedir();
  const written = setting
    .replace(/^~(?=[/\\])/, () => homedir())
    .replace(/\$\{workspaceFolder\}/, () => first);
  return path.basename(written) === written ? onPath(written) : [path.resolve(first, written)];
}

/** One setting then serves a team on several systems. */
function withSuffix(file: string): string {
  return ON_WINDOWS && !file.toLowerCase().endsWith(".exe") ? `${file}.exe` : file;
}

async function usualPlaces(): Promise<string[]> {
  const environments = [
    ...(await selectedEnvironment()),
    ...folders().flatMap((folder) =>
      [".venv", "venv"].map((name) => path.join(folder, name, PROGRAMS)),
    ),
  ];
  // pipx and uv install here, and an editor that was started from the desktop may lack it on PATH.
  const own = path.join(homedir(), ".local", "bin", PROGRAM);
  return [...environments.map((bin) => path.join(bin, PROGRAM)), ...onPath(PROGRAM), own];
}

interface PythonExtension {
  environments: { getActiveEnvironmentPath(): { path: string } };
}

/** The programs of the interpreter chosen in the Python extension, which the workspace may set. */
async function selectedEnvironment(): Promise<string[]> {
  const python = vscode.extensions.getExtension<PythonExtension>("ms-python.python");
  if (!python || !vscode.workspace.isTrusted) {
    return [];
  }
  try {
    const chosen = (await python.activate()).environments.getActiveEnvironmentPath().path;
    // This is the interpreter or the environment's folder. Conda on Windows keeps the first in there.
    const beside = path.dirname(chosen);
    const places = [beside, path.join(beside, PROGRAMS), path.join(chosen, PROGRAMS)];
    return path.isAbsolute(chosen) ? places : [];
  } catch {
    return []; // Another extension's failure must not stop this one.
  }
}

function onPath(name: string): string[] {
  const entries = (process.env.PATH ?? "").split(path.delimiter);
  return entries.filter((entry) => path.isAbsolute(entry)).map((entry) => path.join(entry, name));
}

function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
}

async function isProgram(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}

/** PATH leads into the workspace when VS Code was started from its activated environment. */
async function mayRun(file: string): Promise<boolean> {
  if (vscode.workspace.isTrusted) {
    return true;
  }
  const roots = await Promise.all(folders().map((folder) => realpath(folder).catch(() => folder)));
  const places = [await realpath(file), await realpath(path.dirname(file))];
  return !roots.some((root) => places.some((place) => isInside(place, root)));
}

export function isInside(file: string, folder: string): boolean {
  const way = path.relative(folder, file);
  return way.split(path.sep)[0] !== ".." && !path.isAbsolute(way);
}
