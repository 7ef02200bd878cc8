// VS Code's page for an extension loads pictures only from the web, and its Markdown preview loads
// them from the package. So the page has the words, and names the command that shows it all.

import { readFileSync, writeFileSync } from "node:fs";

const readme = readFileSync("README.md", "utf8");
const pointer = "\n**evallock: Show the Tour** opens this page with its pictures.\n\n## ";
writeFileSync("Tour.md", readme);
writeFileSync("dist/README.md", readme.replace(/^\n!\[.*\n/gm, "").replace("\n## ", pointer));
