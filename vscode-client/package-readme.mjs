// VS Code's page for an extension loads pictures only from the web, and would show broken ones.
// The walkthrough has the same pictures.

import { readFileSync, writeFileSync } from "node:fs";

writeFileSync("dist/README.md", readFileSync("README.md", "utf8").replace(/^\n!\[.*\n/gm, ""));
